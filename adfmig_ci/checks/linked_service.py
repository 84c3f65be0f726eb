"""A rewritten activity must reach Databricks, directly or through a helper pipeline."""

from collections.abc import Iterator

from adfmig_ci.checks.change import Change
from adfmig_ci.factory.activities import Activity
from adfmig_ci.factory.documents import member
from adfmig_ci.factory.faults import Fault
from adfmig_ci.factory.model import Factory, Resource
from adfmig_ci.generated import DATABRICKS_RESOURCE, is_tagged

SCOPE = "structure"


def findings(change: Change) -> Iterator[Fault]:
    known: dict[Resource, bool] = {}
    for file, old, new in change.pairs if change.is_migration else ():
        use = change.old_uses.get(old) if old else None
        # By hand, and not marked. Spark and pool management have no equal, and may simply go.
        is_taken_off = use and use.kind == "sql" and not (new and (is_tagged(new) or new in change.new_uses))
        if old and is_taken_off and not (new and _reaches_databricks(change.after, new, known)):
            yield Fault(
                file, old.pointer, f"'{old.name}' used Synapse, and now is gone or does not reach Databricks."
            )
    for pipeline, activity in change.rewritten:
        if not _reaches_databricks(change.after, activity, known):
            yield Fault(pipeline.file, activity.pointer, f"'{activity.name}' does not reach Databricks.")
        elif activity.type == "ExecutePipeline" and activity.settings.get("waitOnCompletion") is not True:
            yield Fault(pipeline.file, activity.pointer, f"'{activity.name}' does not wait for Databricks.")


def _reaches_databricks(factory: Factory, activity: Activity, known: dict[Resource, bool]) -> bool:
    if member(activity.settings, "authentication", "resource") == DATABRICKS_RESOURCE:
        return True
    for reference in activity.references:
        for target in factory.named(reference.kind, reference.name):
            if target not in known:
                known[target] = target.kind == "linkedservice" and target.type == "AzureDatabricks"
                known[target] |= any(_reaches_databricks(factory, each, known) for each in target.activities)
            if known[target]:
                return True
    return False
