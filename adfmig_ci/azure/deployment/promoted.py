"""The values of triggers and datasets that ADF's own release, by ARM template, sets for each environment."""

import re
from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy

from adfmig_ci.azure.deployment.model import Definition
from adfmig_ci.errors import Problem
from adfmig_ci.factory.documents import Json, member, section, spelling
from adfmig_ci.factory.triggers import started_name, starts

KINDS = ("trigger", "dataset")
CUSTOM = "arm-template-parameters-definition.json"  # where a team names more of them
_ARGUMENT = re.compile(r"dataset\(\)\??\.(\w+)")


def with_live_values(in_git: Definition, live: Definition) -> Definition:
    """Git still says which of them there are."""
    properties = deepcopy(in_git.properties)
    if in_git.kind == "dataset":
        ours, theirs = (section(each, "typeProperties") for each in (properties, live.properties))
        _take(ours, theirs, ("folderPath", "fileName"))
    elif in_git.type == live.type:
        passed = _passed(live.properties)
        for pipeline, own in _passed(properties).items():
            if len(own) == len(passed[pipeline]):
                for ours, theirs in zip(own, passed[pipeline], strict=True):
                    _take(ours, theirs, list(ours))
            elif any(passed[pipeline]):
                raise Problem(
                    f"{live} starts {pipeline} another number of times than Git says, so its live parameters"
                    f" cannot be kept. Add --from-git '{live}', and override those that differ."
                )
    return in_git._replace(properties=properties)


def _passed(trigger: Json) -> dict[str, list[Json]]:
    """The parameters of each start, by its pipeline."""
    found = defaultdict(list)
    for start in starts(trigger):
        found[started_name(start).lower()].append(section(start, "parameters"))
    return found


def _take(ours: Json, theirs: Json, keys: Iterable[str]) -> None:
    for key in keys:
        new, old = member(ours, key), member(theirs, key)
        # A path that reads other parameters is a new design, and not another environment's value.
        if None not in (new, old) and _arguments(new) == _arguments(old):
            ours[spelling(ours, key)] = old


def _arguments(value: object) -> set[str]:
    return set(_ARGUMENT.findall(str(value).lower()))
