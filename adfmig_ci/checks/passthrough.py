"""A file that needed no change must not differ by a byte."""

from collections.abc import Iterator

from adfmig_ci.checks.change import Change
from adfmig_ci.factory.faults import Fault
from adfmig_ci.factory.layout import DATABRICKS
from adfmig_ci.generated import is_tagged

SCOPE = "migration"


def findings(change: Change) -> Iterator[Fault]:
    for file in change.edited:
        old = change.before.resources.get(file)
        is_generated = file.startswith(DATABRICKS) or (old and is_tagged(old))
        if not is_generated and file not in change.migrated_files and file not in change.renewed_files:
            yield Fault(file, "", "Differs from the source, though nothing in it was migrated.")
