"""The texts that an expression can give, as far as Git shows them, through any number of callers."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from adfmig_ci.discovery.services import UNKNOWN
from adfmig_ci.factory import values
from adfmig_ci.factory.activities import Activity
from adfmig_ci.factory.documents import Json, member
from adfmig_ci.factory.expressions import Call, Literal, Node, paths
from adfmig_ci.factory.model import Factory, Resource
from adfmig_ci.factory.secrets import without_secrets
from adfmig_ci.rewrite.samples import MOST_VARIANTS, Start, starts, usual_parameters, variants_of

_MOST_CALLERS_DEEP = 10
_MOST_SAMPLES = 2000
_BETWEEN = "\x1f"
_KEEP_A_NAME = ("tolower", "toupper", "trim")


def outline(node: Node) -> str:
    """The node's text, with UNKNOWN for each part that only a run knows."""
    return "".join(map(_piece, values.pieces(node)))


def _piece(piece: str | Node) -> str:
    if isinstance(piece, Call) and piece.name in _KEEP_A_NAME and len(piece.arguments) == 1:
        return outline(piece.arguments[0])
    return piece if isinstance(piece, str) else UNKNOWN


class Evidence:
    def __init__(self, factory: Factory) -> None:
        self._factory, self._shared = factory, without_secrets(factory.global_parameters)
        self._ways: dict[Resource, list[Json]] = {}

    def texts(self, nodes: Sequence[Node], pipeline: Resource, activity: Activity) -> list[tuple[str, ...]]:
        """The outlines that the nodes can have together."""
        if not any(map(_may_show, nodes)):
            return [tuple(map(outline, nodes))]
        whole = nodes[0] if len(nodes) == 1 else values.joined(p for node in nodes for p in (node, _BETWEEN))
        variants = list(variants_of(whole, pipeline, depth=3))
        variants += [whole] * (len(variants) == MOST_VARIANTS)  # for those that were left out
        samples = (
            values.with_defaults(variant, way, self._shared, item)
            for way, item in self._runs(variants, pipeline, activity, 0)
            for variant in variants
        )
        texts = dict.fromkeys(map(outline, islice(samples, _MOST_SAMPLES)))
        if next(samples, None):
            texts[outline(whole)] = None
        return [tuple(text.split(_BETWEEN)[: len(nodes)]) for text in texts]

    def _runs(
        self, nodes: Sequence[Node], pipeline: Resource, activity: Activity | None, depth: int
    ) -> Iterator[tuple[Json, object]]:
        """The pipeline's parameters and the loop's item, in each way that the nodes can tell apart."""
        read = [path for node in nodes for path in paths(node)]
        loop = None
        if activity and any(path.call.name == "item" for path in read):
            loop = next((each for each in activity.ancestors if each.type == "ForEach"), None)
        lists = [_read(member(loop.settings, "items"))] if loop else []
        lists = [each for node in lists for each in _lists(node, pipeline)]
        read += (path for node in lists for path in paths(node))
        names = sorted({name for path in read if (name := values.parameter_named(path))})
        ways = self._parameters(pipeline, depth) if names else [{}]
        for way in {str([way.get(name) for name in names]): way for way in ways}.values():
            for items in [self._value(each, way, None) for each in lists] or [None]:
                yield from ((way, item) for item in (items if items and isinstance(items, list) else [None]))

    def _parameters(self, pipeline: Resource, depth: int) -> list[Json]:
        """For each way to start the pipeline, its parameters with the known values as their defaults."""
        if pipeline not in self._ways and depth < _MOST_CALLERS_DEEP:
            self._ways[pipeline] = [{}]  # for a call of itself
            usual = usual_parameters(pipeline)
            ways = (
                usual | without_secrets(pipeline.parameters, way)
                for start in self._starts.get(pipeline.name.lower(), [])
                for way in self._passed(*start, depth)
            )
            self._ways[pipeline] = [*islice(ways, _MOST_SAMPLES), *[{} for _ in islice(ways, 1)]] or [usual]
        return self._ways.get(pipeline, [{}])

    def _passed(self, starter: Resource, call: Activity | None, given: Json, depth: int) -> Iterator[Json]:
        options = {name.lower(): _lists(_read(value), starter) for name, value in given.items()}
        nodes = [node for each in options.values() for node in each]
        for way, item in self._runs(nodes, starter, call, depth + 1):
            for turn in range(max(map(len, options.values()), default=1)):
                yield {
                    name: {"defaultValue": self._value(each[turn % len(each)], way, item)}
                    for name, each in options.items()
                }

    def _value(self, node: Node, way: Json, item: object) -> object:
        match node := values.with_defaults(node, way, self._shared, item):
            case Call(name="createarray"):
                return [self._value(each, {}, None) for each in node.arguments]
            case Call(name="json", arguments=[Literal(value=str() as text)]):
                with suppress(ValueError):
                    return json.loads(text)
            case Call(name="split", arguments=[listed, Literal(value=str() as between)]) if between:
                return outline(listed).split(between)
        return outline(node) or None

    @cached_property
    def _starts(self) -> dict[str, list[Start]]:
        return starts(self._factory)


def _may_show(node: Node) -> bool:
    return any(path.call.name in ("pipeline", "item", "variables", "if") for path in paths(node))


def _read(value: object) -> Node:
    try:
        return values.read(value)
    except ValueError:
        return values.literal(UNKNOWN)


def _lists(node: Node, pipeline: Resource) -> list[Node]:
    """As `variants_of`, for a value that need not be text."""
    if isinstance(node, Call) and node.name == "variables" and node.subject:
        default = member(pipeline.properties, "variables", node.subject, "defaultValue")
        setters = [
            each
            for each in pipeline.activities
            if str(member(each.settings, "variableName")).lower() == node.subject
        ]
        given = [
            _read(member(each.settings, "value")) if each.type == "SetVariable" else node for each in setters
        ]
        return [*[values.literal(default)] * bool(default), *given] or [node]
    if isinstance(node, Call) and node.name in ("concat", "if"):
        return list(variants_of(node, pipeline, depth=3))
    return [node]
