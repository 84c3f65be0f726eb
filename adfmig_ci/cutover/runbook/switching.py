"""Steps 6 to 8, in which the live pipelines move."""

from collections.abc import Iterator
from shlex import quote

from adfmig_ci.cutover.runbook.commands import Commands
from adfmig_ci.cutover.runbook.facts import Facts
from adfmig_ci.cutover.runbook.markdown import (
    UNKNOWN,
    code,
    numbered,
    shell,
)
from adfmig_ci.generated import SHADOW
from adfmig_ci.git.branches import branch_name


def switch(facts: Facts, commands: Commands) -> Iterator[str]:
    triggers, branch = facts.affected("trigger"), quote(branch_name(facts.report.name))
    kinds = {each.type for each in triggers}
    stop = (
        "Just after a window or scheduled run has succeeded, stop the triggers. Note first which are running."
    )
    missed = [
        "A tumbling window catches up when it is started again." * ("TumblingWindowTrigger" in kinds),
        "A schedule does not make up for a missed run." * ("ScheduleTrigger" in kinds),
        "Events are lost while their trigger is stopped: note the files that arrive."
        * any("Events" in each for each in kinds),
    ]
    validate = (
        f"adfmig-ci validate {commands.source} --base {facts.commit[:12]} --head {branch}"
        f" --live{commands.env}"
        if facts.commit
        else ""
    )
    yield numbered(
        [
            "Make the migration's branch, and check it against the workspace. Have its pull request"
            " approved, but do not merge it.\n"
            + shell(f"adfmig-ci migrate {commands.source}{commands.ref}", validate)
            if facts.commit
            else "Commit the factory to Git, and make a branch with `adfmig-ci migrate`. Do not merge it.",
            f"{' '.join(filter(None, [stop, *missed]))}\n{commands.triggers('stop', triggers)}"
            if triggers
            else "",
            "Stop the shadows' triggers.\n" + commands.triggers("stop", list(facts.shadows.triggers), SHADOW)
            if facts.shadows.triggers
            else "",
            f"{UNKNOWN} who else starts these pipelines, or writes their tables. Pause them, and wait until"
            " the monitor shows no run in progress or queued.",
            "Backfill again, with `shadow` false and `refreshBefore` set to now: the rows of step 3 are old.",
            "Reconcile with `shadow` false, which compares Synapse with the live catalog. Go on only if"
            " nothing differs.",
            "Fill in the [rollback worksheet](#rollback-worksheet).",
        ]
    )


def release(facts: Facts, commands: Commands) -> Iterator[str]:
    triggers = facts.affected("trigger")
    start = f"adfmig-ci deploy {commands.source}{commands.env} --receipt {commands.receipt('release')}"
    yield numbered(
        [
            f"Merge {code(branch_name(facts.report.name))}, and check the result out in `$REPO`.",
            f"Release it, and then publish the workspace as usual.\n{shell(f'{start} --only databricks')}"
            if commands.is_workspace
            else "Release it. If you publish in another way, add `--only databricks`, and then do so.\n"
            + shell(f'{start} --factory-id "$ID"'),
            f"Start the triggers that were running.\n{commands.triggers('start', triggers)}"
            if triggers
            else "",
            "Run what was missed, and watch the first run of each pipeline.",
            "Turn [the readers of the moved tables](#files-and-consumers) to the catalog. Synapse's copies"
            " now go stale.",
        ]
    )


def tidy(facts: Facts, commands: Commands) -> Iterator[str]:
    yield "Keep Synapse and its tables for as long as you may want to go back."
    if facts.shadows.shades:
        by_hand = " Delete the pipelines and triggers in Synapse Studio." * commands.is_workspace
        yield f"Remove the shadows, and then drop their catalog and container.{by_hand}"
        yield shell(f"adfmig-ci rollback {commands.receipt('shadow')}")
    if facts.backfill.pipelines:
        yield (
            "Delete the backfill's pipelines in Studio, so that nobody copies stale rows over the catalog."
            " Do not roll their receipt back: the released pipelines share their notebooks."
        )
