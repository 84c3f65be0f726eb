"""Finds the replacements that would hand a secret to Databricks or a child pipeline, which show it."""

from adfmig_ci.factory import values
from adfmig_ci.factory.activities import Activity
from adfmig_ci.factory.documents import Json, member, texts
from adfmig_ci.factory.expressions import Path, parse, paths
from adfmig_ci.factory.model import Resource
from adfmig_ci.factory.secrets import is_secure
from adfmig_ci.redaction import any_secret
from adfmig_ci.rewrite.variants import assigned


def exposes_secret(body: Json, activity: Activity, pipeline: Resource) -> bool:
    given = set(texts(body))
    read = [path for text in given if "@" in text for path in parse(text).paths()]
    if any(path.call.name == "item" for path in read):
        loops = (member(each.settings, "items") for each in activity.ancestors if each.type == "ForEach")
        read += [path for items in loops for path in paths(values.read(items))]
    followed = set()
    for path in read:  # which grows by what variables are set to
        if path.call.name == "variables" and path.call.subject not in followed:
            followed.add(path.call.subject)
            read += [inner for value in assigned(pipeline, path.call) for inner in paths(value)]
    return any_secret(given) or any(_is_secure(path, pipeline) for path in read)


def _is_secure(path: Path, pipeline: Resource) -> bool:
    """A parameter of type SecureString, or a secure output, such as a value from Key Vault."""
    if name := values.parameter_named(path):
        return is_secure(member(pipeline.parameters, name))
    return (path.call.name, path.steps[:1]) == ("activity", ("output",)) and any(
        each.key == path.call.subject and member(each.body, "policy", "secureOutput")
        for each in pipeline.activities
    )
