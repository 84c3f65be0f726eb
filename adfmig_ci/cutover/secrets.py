"""Follows a factory's secrets through its parameters and variables, whatever those are called."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from adfmig_ci.factory import values
from adfmig_ci.factory.activities import Activity
from adfmig_ci.factory.documents import Json, member, section, spelling, texts
from adfmig_ci.factory.expressions import Node, paths
from adfmig_ci.factory.model import Factory, Resource
from adfmig_ci.factory.references import Reference
from adfmig_ci.factory.secrets import (
    has_secret_in_place,
    is_secure,
    is_spelt,
    placed_texts,
    read,
    spells_secret,
)
from adfmig_ci.factory.triggers import started_name, starts
from adfmig_ci.generated import is_tagged
from adfmig_ci.graphs import reachable
from adfmig_ci.redaction import MASK, any_secret, holds_secret, is_secret_name

_GROUPS = ("parameters", "variables")
_SAMPLE = "a1b2c3d4e5f6g7h8"  # stands for what only a run knows


class Slot(NamedTuple):
    """A parameter or a variable, all in lower case."""

    kind: str
    resource: str
    group: str
    name: str


def slot(kind: str, resource: str, name: str, group: str = "parameters") -> Slot:
    return Slot(kind, resource.lower(), group, name.lower())


class _Assignment(NamedTuple):
    target: Slot
    value: Any
    owner: Resource  # in which the value is written
    activity: Activity | None = None


class Secrets:
    def __init__(self, factory: Factory) -> None:
        assignments = [each for owner in factory.resources.values() for each in _assignments(owner)]
        sources: dict[Slot, set[Slot]] = defaultdict(set)
        readers: dict[Slot, set[Slot]] = defaultdict(set)
        for target, value, owner, _ in assignments:
            node = read(value)
            sources[target].update(_slots(owner, _secret_parts(node, is_secret=True)))
            for each in _slots(owner, [node]):
                readers[each].add(target)
        evident = (each for owner in factory.resources.values() for each in _evident(owner))
        self.slots = set(reachable(evident, sources.__getitem__))  # whose whole value is one
        written = [
            each
            for each in assignments
            if (is_spelt if each.target in self.slots else spells_secret)(each.value)
        ]
        # Those whose value Git shows.
        self._in_git = set(reachable((each.target for each in written), readers.__getitem__))
        self._passing = {(each.owner.name, each.activity.key) for each in written if each.activity}

    def is_needed_by(self, activity: Activity, pipeline: Resource) -> bool:
        """Whether it holds, passes or reads a secret that Git shows. It may be migrated."""
        nodes = (read(text) for _, text in activity.expressions)
        return (
            ((pipeline.name, activity.key) in self._passing and not is_tagged(activity))
            or not self._in_git.isdisjoint(_slots(pipeline, nodes))
            or has_secret_in_place(activity.body)
            or any_secret(texts(activity.body))
        )

    def mask_arguments(self, start: Json, pipeline: str) -> None:
        """Those that a call or a trigger passes to this pipeline."""
        given = section(start, "parameters")
        for name in (name for name in given if slot("pipeline", pipeline, name) in self._in_git):
            given[name] = _masked(given[name])

    def mask_defaults(self, properties: Json, owner: Resource) -> None:
        for group in _GROUPS:
            for name, declared in section(properties, group).items():
                is_secret = slot(owner.kind, owner.name, name, group) in self._in_git
                if is_secret and (default := member(declared, "defaultValue")):
                    declared[spelling(declared, "defaultValue")] = _masked(default)


def _masked(value: Any) -> Any:
    """Of the same type."""
    if not is_spelt(value):
        return value
    if is_secure(value):
        return {"type": "SecureString", "value": MASK}
    plain = values.unwrapped(value)
    return MASK if isinstance(plain, str) else type(plain)()


def _assignments(owner: Resource) -> Iterator[_Assignment]:
    def passed(references: Iterable[Reference], activity: Activity | None) -> Iterator[_Assignment]:
        for each in references:
            for name, value in each.arguments.items():
                yield _Assignment(slot(each.kind, each.name or "", name), value, owner, activity)

    for group in _GROUPS:
        for name, declared in section(owner.properties, group).items():
            yield _Assignment(
                slot(owner.kind, owner.name, name, group), member(declared, "defaultValue"), owner
            )
    if owner.kind != "pipeline":
        yield from passed(owner.references, None)
    for start in starts(owner.properties) if owner.kind == "trigger" else ():
        yield from passed([Reference("pipeline", started_name(start), start)], None)
    for activity in owner.activities:
        settings = activity.settings
        yield from passed(activity.references, activity)
        if activity.type == "ExecutePipeline":
            child = str(member(settings, "pipeline", "referenceName"))
            yield from passed([Reference("pipeline", child, settings)], activity)
        elif name := member(settings, "variableName"):
            target = slot(owner.kind, owner.name, str(name), "variables")
            yield _Assignment(target, member(settings, "value"), owner, activity)


def _evident(owner: Resource) -> Iterator[Slot]:
    """By their type, their name, or the place in which they are read."""
    for group in _GROUPS:
        for name, declared in section(owner.properties, group).items():
            if is_secure(declared) or is_secret_name(name):
                yield slot(owner.kind, owner.name, name, group)
    for text, is_secret in placed_texts(owner.properties):
        if "@" in text:
            yield from _slots(owner, _secret_parts(read(text), is_secret=is_secret))


def _secret_parts(node: Node, *, is_secret: bool) -> list[Node]:
    """What follows words such as `Password=`; without those, all that a secret is made of."""
    pieces = values.pieces(node)
    named = [
        piece
        for before, piece in pairwise(pieces)
        if isinstance(before, str) and isinstance(piece, Node)
        if holds_secret(before[-40:] + _SAMPLE) and not holds_secret(before[-40:])
    ]
    return named or [node] * is_secret


def _slots(owner: Resource, nodes: Iterable[Node]) -> Iterator[Slot]:
    for path in (path for node in nodes for path in paths(node)):
        if name := values.parameter_named(path):
            yield slot(owner.kind, owner.name, name)
        elif path.call.name == "variables" and path.call.subject:
            yield slot(owner.kind, owner.name, path.call.subject, "variables")
        elif path.call.name == owner.kind != "pipeline" and path.steps:  # dataset().x, linkedService().x
            yield slot(owner.kind, owner.name, str(path.steps[0]))
