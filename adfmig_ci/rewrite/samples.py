"""What Git shows of a text that is built at run time: evidence to check and to report, never a certainty."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

from adfmig_ci.discovery.uses import Use
from adfmig_ci.factory import triggers, values
from adfmig_ci.factory.activities import Activity
from adfmig_ci.factory.documents import Json, member, section, strings
from adfmig_ci.factory.expressions import Call, ExpressionError, Literal, Node, paths
from adfmig_ci.factory.model import Factory, Resource
from adfmig_ci.factory.secrets import without_secrets

MOST_VARIANTS = 32

Start = tuple[Resource, Activity | None, Json]  # who starts a pipeline, and what it passes


class Samples:
    def __init__(self, factory: Factory) -> None:
        self._ways: dict[Resource, list[Json]] = {}
        self._starts = starts(factory)
        self._shared = without_secrets(factory.global_parameters)

    def of(self, node: Node, use: Use) -> list[Node]:
        """`node` down each branch of an `if`, with what callers and triggers pass, or else the defaults."""
        variants = list(variants_of(node, use.pipeline, depth=3))
        reads_item = any(path.call.name == "item" for each in variants for path in paths(each))
        found = (
            values.with_defaults(variant, parameters, self._shared, item)
            for parameters in self._parameters(use.pipeline)
            for item in (self._items(use.activity, parameters) if reads_item else None) or [None]
            for variant in variants
        )
        return list({str(sample): sample for sample in found}.values())

    def _items(self, activity: Activity, parameters: Json) -> list[object]:
        """What its ForEach goes through."""
        for loop in (each for each in activity.ancestors if each.type == "ForEach"):
            with suppress(ValueError):
                items = values.read(member(loop.settings, "items"))
                match values.with_defaults(items, parameters, self._shared):
                    case Call(name="createarray", arguments=arguments):
                        return [each.value if isinstance(each, Literal) else None for each in arguments]
                    case Call(name="json", arguments=[Literal(value=str() as text)]):
                        return listed if isinstance(listed := json.loads(text), list) else []
        return []

    def _parameters(self, pipeline: Resource) -> list[Json]:
        """For each way to start the pipeline, its parameters with the known values as their defaults."""
        if pipeline not in self._ways:
            defaults = usual_parameters(pipeline)
            ways = [
                defaults
                | {
                    name.lower(): {"defaultValue": self._known(value, starter)}
                    for name, value in without_secrets(pipeline.parameters, given).items()
                }
                for starter, _, given in self._starts.get(pipeline.name.lower(), [])
            ]
            self._ways[pipeline] = list({str(each): each for each in ways}.values()) or [defaults]
        return self._ways[pipeline]

    def _known(self, value: object, starter: Resource) -> object:
        if not isinstance(values.unwrapped(value), str):
            return value
        try:
            node = values.with_defaults(values.read(value), without_secrets(starter.parameters), self._shared)
        except ExpressionError:
            return None
        return values.fixed_text(node) or None


def usual_parameters(pipeline: Resource) -> Json:
    """Those whose defaults are evidence. An empty one only says that a value must be given."""
    declared = without_secrets(pipeline.parameters)
    return {name.lower(): each for name, each in declared.items() if member(each, "defaultValue") != ""}


def starts(factory: Factory) -> dict[str, list[Start]]:
    """By the name of the pipeline that is started, in lower case."""
    found: dict[str, list[Start]] = {}

    def add(reference: Json, start: Start) -> None:
        found.setdefault(str(member(reference, "referenceName")).lower(), []).append(start)

    for pipeline in factory.all("pipeline"):
        for call in (each for each in pipeline.activities if each.type == "ExecutePipeline"):
            add(section(call.settings, "pipeline"), (pipeline, call, section(call.settings, "parameters")))
    for trigger in factory.all("trigger"):
        for start in triggers.starts(trigger.properties):
            add(section(start, "pipelineReference"), (trigger, None, section(start, "parameters")))
    return found


def variants_of(node: Node, pipeline: Resource, depth: int) -> Iterator[Node]:
    choices: list[list[str | Node]] = []
    for piece in values.pieces(node):
        options: list[Node] = []
        match piece:
            case Call(name="if", arguments=[_, *branches]) if depth:
                options = branches
            case Call(name="variables") if depth:
                options = list(assigned(pipeline, piece))
            case Call(name="replace", arguments=[subject, Literal(value=str() as old), new]) if depth and old:
                options = [_replaced(each, old, new) for each in variants_of(subject, pipeline, depth)]
                options = [each for each in options if any(isinstance(p, str) for p in values.pieces(each))]
        inner = (each for option in options for each in variants_of(option, pipeline, depth - 1))
        choices.append(list(islice(inner, MOST_VARIANTS)) or [piece])
    return (values.joined(parts) for parts in islice(product(*choices), MOST_VARIANTS))


def _replaced(subject: Node, old: str, new: Node) -> Node:
    """In the fixed text only: what the subject's own expressions give is not known."""
    parts: list[str | Node] = []
    for piece in values.pieces(subject):
        first, *rest = piece.split(old) if isinstance(piece, str) else [piece]
        parts += [first, *(each for after in rest for each in (new, after))]
    return values.joined(parts)


def assigned(pipeline: Resource, call: Call) -> Iterator[Node]:
    """What `variables('x')` can be: its default, and each value that an activity gives it."""
    if call.name != "variables" or not call.subject:
        return
    default = member(pipeline.properties, "variables", call.subject, "defaultValue")
    yield from (values.literal(text) for _, text in strings([default]) if text)
    for activity in pipeline.activities:
        if str(member(activity.settings, "variableName")).lower() == call.subject:
            yield values.read(member(activity.settings, "value"))
