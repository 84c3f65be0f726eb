"""The staged form: the original Copy keeps its other end, and meets Databricks at staged Parquet."""

from adfmig_ci.factory import values
from adfmig_ci.factory.documents import section
from adfmig_ci.report.model import Note
from adfmig_ci.rewrite.readers import fields_read
from adfmig_ci.rewrite.replacement import Replacement
from adfmig_ci.rewrite.rules.copy import staged_export, staged_load
from adfmig_ci.rewrite.rules.copy.ends import Copy
from adfmig_ci.rewrite.staged.child import Child
from adfmig_ci.rewrite.staged.parameters import require_self_contained
from adfmig_ci.rewrite.staged.places import place_for, runtime_of

_NEEDS_JAVA = Note(
    "needs-java", "Its self-hosted runtime needs Java for Parquet, and must reach the staging account."
)
_OF_ONE_STEP = ("dataread", "datawritten", "throughput", "copyduration", "executiondetails", "sqldwpolybase")
_FIGURES = Note(
    "staged-figures",
    "The sizes, speeds and details that its readers take are those of the Copy to or from staging.",
)


def rewrite(copy: Copy) -> Replacement:
    other = copy.source if copy.sink.sql else copy.sink
    service, bound = other.dataset.service(copy.context.factory)
    require_self_contained(other.dataset.resource, section(other.reference, "parameters"))
    onward = section(other.dataset.resource.properties, "linkedServiceName", "parameters")
    require_self_contained(service, {name: values.written(bound[name.lower()]) for name in onward})
    # The Copy ran on Synapse's runtime unless its other end has one, and may have no other way there.
    own, inherited = runtime_of(service), _synapse_runtime(copy)
    place = place_for(copy.context, section(copy.settings, "stagingSettings"), None if own else inherited)
    child = Child(copy.use, place)
    replacement = (staged_load.rewrite if copy.sink.sql else staged_export.rewrite)(copy, child)
    runtimes = copy.context.factory.named("integrationruntime", own or inherited)
    notes = [_NEEDS_JAVA] * any(each.type == "SelfHosted" for each in runtimes)
    notes += [_FIGURES] * bool(fields_read(copy.use.pipeline, copy.use.activity) & {*_OF_ONE_STEP, None})
    return replacement.noting(*notes)


def _synapse_runtime(copy: Copy) -> str | None:
    services = (copy.context.factory.named("linkedservice", name) for name in copy.use.names("linkedservice"))
    return next(filter(None, (runtime_of(each[0]) for each in services if each)), None)
