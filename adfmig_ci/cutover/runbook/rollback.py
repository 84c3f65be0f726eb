"""The rollback worksheet: what to note at the switch, and how to go back."""

from collections.abc import Iterator

from adfmig_ci.cutover.runbook.commands import Commands
from adfmig_ci.cutover.runbook.facts import Facts
from adfmig_ci.cutover.runbook.markdown import UNKNOWN, code, numbered, shell, table
from adfmig_ci.cutover.runbook.tables import cited, table_name, written_tables


def section(facts: Facts) -> Iterator[str]:
    commands = Commands(facts)
    yield "## Rollback worksheet"
    yield "Fill it in at step 6. `DESCRIBE HISTORY` gives a table's version. A rollback restores no data."
    asked = ("Who decides to go back, and until when", "What would make you", "Time of the switch, in UTC")
    yield table(("To note", "Value"), ((each, "") for each in asked))
    yield table(
        ("Trigger", "Was it running?", "Last window or run on Synapse", "First on Databricks"),
        ((code(each.name), "", "", "") for each in facts.affected("trigger")),
    )
    yield table(
        ("Table that changes only on Databricks", "Written by", "Rows at the switch", "Delta version"),
        (
            (table_name(facts, *key), cited(facts, actors), "", "")
            for key, actors in written_tables(facts).items()
        ),
    )
    yield "To go back:"
    yield numbered(
        [
            "Stop the triggers as in step 6, and wait for the runs to end.",
            "Undo the release, and revert the merge so that the next release does not repeat it."
            + " Publish the workspace again." * commands.is_workspace
            + "\n"
            + shell(f"adfmig-ci rollback {commands.receipt('release')}"),
            "Synapse's tables and watermarks are as they were at the switch. Run the originals for every"
            f" window, run and file since then, oldest first. {UNKNOWN} whether the sources still have that"
            " data. If not, copy the changed rows back from the catalog: `DESCRIBE HISTORY` shows what"
            " followed each version above.",
            "Those runs deliver [files and calls](#files-and-consumers) a second time. Warn their consumers.",
            "Start the triggers that were running, and turn the readers back to Synapse.",
        ]
    )
