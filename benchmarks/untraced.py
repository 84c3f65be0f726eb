"""Runs the command with lineage cut out, so that run.py can show its cost. The report is not valid."""

import sys
from types import ModuleType, SimpleNamespace

from adfmig_ci.cli import command

NO_TRACER = SimpleNamespace(
    actor=lambda *_: None, moved_earlier=lambda _: [], trace=lambda actors: SimpleNamespace(actors=actors)
)
STAND_INS = {
    "tracing": {"Tracer": lambda *_: NO_TRACER, "with_tables": lambda row, _: row},
    "estate": dict.fromkeys(("trace_rest", "with_splits", "with_waves"), lambda first, *_: first),
}
for name, members in STAND_INS.items():
    module = ModuleType(f"adfmig_ci.jobs.lineage.{name}")
    vars(module).update(members)
    sys.modules[module.__name__] = module

if __name__ == "__main__":
    command()
