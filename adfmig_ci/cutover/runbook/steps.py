"""The steps of a cutover, in order."""

from collections.abc import Iterator

from adfmig_ci.cutover.runbook import rehearsal, switching
from adfmig_ci.cutover.runbook.commands import Commands
from adfmig_ci.cutover.runbook.facts import Facts

_STEPS = {
    "Compare Git with the live factory": rehearsal.compare,
    "Prepare the workspace and the lake": rehearsal.prepare,
    "Backfill": rehearsal.backfill,
    "Run the shadows": rehearsal.shadow,
    "Reconcile": rehearsal.reconcile,
    "Switch at a window boundary": switching.switch,
    "Merge and release": switching.release,
    "Tidy up": switching.tidy,
}


def section(facts: Facts) -> Iterator[str]:
    commands = Commands(facts)
    yield "## Steps"
    yield (
        "Run the commands in the folder that you gave as `--out`. It must lie outside any Git repository,"
        " because inside one `deploy` reads only commits. They need `adfmig-ci` with its extra `deploy`,"
        " the Azure CLI, and these variables:"
    )
    yield commands.variables()
    for number, (title, step) in enumerate(_STEPS.items(), 1):
        yield f"### {number}. {title}"
        yield from step(facts, commands)
