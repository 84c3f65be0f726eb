"""What Git shows of a text that is built at run time: evidence to check and to report, never a certainty."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from adfmig_ci.discovery.uses import Use
from adfmig_ci.factory import triggers, values
from adfmig_ci.factory.activities import Activity
from adfmig_ci.factory.documents import Json, member, section
from adfmig_ci.factory.expressions import Call, ExpressionError, Literal, Node, paths
from adfmig_ci.factory.model import Factory, Resource
from adfmig_ci.factory.secrets import without_secrets
from adfmig_ci.rewrite.variants import ANYTHING, alternatives, read_or_unknown, variants_of

_MOST_CALLERS_DEEP = 10
_MOST_WAYS = 2000

Start = tuple[Resource, Activity | None, Json]  # who starts a pipeline, and what it passes


class Samples:
    def __init__(self, factory: Factory, text_of: Callable[[Node], str | None] = values.fixed_text) -> None:
        """`text_of` says how much of a value that is passed on counts as known."""
        self._factory, self._text_of = factory, text_of
        self._shared = without_secrets(factory.global_parameters)
        self._ways: dict[Resource, list[Json]] = {}

    def of(self, node: Node, use: Use) -> list[Node]:
        """`node` down each branch of an `if`, with what callers and triggers pass, or else the defaults."""
        found = self.in_each_run(list(variants_of(node, use.pipeline)), use.pipeline, use.activity)
        return list({str(sample): sample for sample in found}.values())

    def in_each_run(self, nodes: Sequence[Node], pipeline: Resource, activity: Activity) -> Iterator[Node]:
        for way, item in self._runs(nodes, pipeline, activity, 0):
            yield from (values.with_defaults(node, way, self._shared, item) for node in nodes)

    def _runs(
        self, nodes: Sequence[Node], pipeline: Resource, activity: Activity | None, depth: int
    ) -> Iterator[tuple[Json, object]]:
        """The pipeline's parameters and the loop's item, in each way that the nodes can tell apart."""
        read = [path for node in nodes for path in paths(node)]
        loop = None
        if activity and any(path.call.name == "item" for path in read):
            loop = next((each for each in activity.ancestors if each.type == "ForEach"), None)
        lists = alternatives(read_or_unknown(member(loop.settings, "items")), pipeline) if loop else []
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
            usual = _usual_parameters(pipeline)
            ways = (
                usual | without_secrets(pipeline.parameters, way)
                for start in self._starts.get(pipeline.name.lower(), [])
                for way in self._passed(*start, depth)
            )
            self._ways[pipeline] = [*islice(ways, _MOST_WAYS), *[{} for _ in islice(ways, 1)]] or [usual]
        return self._ways.get(pipeline, [{}])

    def _passed(self, starter: Resource, call: Activity | None, given: Json, depth: int) -> Iterator[Json]:
        try:
            options = {name.lower(): alternatives(read_or_unknown(v), starter) for name, v in given.items()}
            nodes = [node for each in options.values() for node in each]
            for way, item in self._runs(nodes, starter, call, depth + 1):
                for turn in range(max(map(len, options.values()), default=1)):
                    yield {
                        name: {"defaultValue": self._value(each[turn % len(each)], way, item)}
                        for name, each in options.items()
                    }
        except ExpressionError:  # a caller's fault is no reason to hold what it calls
            yield {name.lower(): {} for name in given}

    def _value(self, node: Node, way: Json, item: object) -> object:
        match node := values.with_defaults(node, way, self._shared, item):
            case Call(name="createarray"):
                return [self._value(each, {}, None) for each in node.arguments]
            case Call(name="json", arguments=[Literal(value=str() as text)]):
                with suppress(ValueError):
                    return json.loads(text)
            case Call(name="split", arguments=[listed, Literal(value=str() as between)]) if between:
                return (whole := self._text_of(listed)) and whole.split(between)
        return None if node is ANYTHING else self._text_of(node) or None

    @cached_property
    def _starts(self) -> dict[str, list[Start]]:
        return _starts(self._factory)


def _usual_parameters(pipeline: Resource) -> Json:
    """Those whose defaults are evidence. An empty one only says that a value must be given."""
    declared = without_secrets(pipeline.parameters)
    return {name.lower(): each for name, each in declared.items() if member(each, "defaultValue") != ""}


def _starts(factory: Factory) -> dict[str, list[Start]]:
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
