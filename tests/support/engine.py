"""Microsoft's expression engine, from inside its data-factory-testing-framework. Needs .NET 8.

It is the Logic Apps engine. It lacks `dataset()` and its like, and has no clock that can be set, so those
calls are respelt. Everything else is the engine's own doing, lazy `if` included.
"""

import json
import re
from dataclasses import dataclass
from itertools import pairwise

from data_factory_testing_framework._pythonnet.data_factory_testing_framework_expressions_evaluator import (
    Evaluator,
)

NULL_ITEM = object()  # for `item`, where None means "outside a loop"

_START = re.compile(r"@@\{|@\{")
_TOKEN = re.compile(r"'(?:[^']|'')*'|(?P<name>\w+)\s*\(|.", re.DOTALL)
_RESPELT = {
    "dataset": "pipeline().dataset",
    "linkedservice": "pipeline().linkedService",
    "trigger": "pipeline().trigger",
    "triggerbody": "pipeline().trigger.outputs.body",
}
_evaluator = Evaluator()


class EvaluationError(Exception):
    """The expression is malformed, or would fail its activity."""


@dataclass(frozen=True)
class Call:
    name: str  # in lower case
    start: int
    end: int
    arguments: list[str]


def evaluate(
    text,
    *,
    parameters=None,
    variables=None,
    activities=None,
    item=None,
    dataset=None,
    linked_service=None,
    system=None,
    now=None,
):
    """The value of any ADF string.

    `activities` maps a name to its record: `output`, `status`, `error`. `system` holds the other properties
    of `pipeline()`, such as `RunId` and `globalParameters`, and under `trigger` the value of `trigger()`.
    `now` is the datetime, in UTC, that `utcNow()` gives.
    """
    pipeline = {
        "parameters": parameters or {},
        "dataset": dataset or {},
        "linkedService": linked_service or {},
        **(system or {}),
    }
    records = {name: {"outputs": {"body": record}} for name, record in (activities or {}).items()}
    current = None if item is None else json.dumps(None if item is NULL_ITEM else item)
    state = json.dumps(pipeline), json.dumps(variables or {}), current, json.dumps(records)
    try:
        result = _evaluator.EvaluateExpression(_respelt(text, now), *state)
    except Exception as error:  # from .NET, with no narrower base
        raise EvaluationError(getattr(error, "Message", str(error))) from None
    return json.loads(result)["result"]


def is_whole_expression(text):
    return text.startswith("@") and text[1:2] not in ("", "@", "{")


def calls(text):
    """Every function call in an ADF string, inner ones first."""
    if is_whole_expression(text):
        return _scan(text, 1)[0]
    found, position = [], len(text) if text.startswith("@@") else 0
    while start := _START.search(text, position):
        position = start.end()
        if start.group() == "@{":
            more, position = _scan(text, position)
            found += more
    return found


def _scan(text, position):
    """The calls of the expression that starts at `position`, and where it ends."""
    found, opened = [], []
    for token in _TOKEN.finditer(text, position):
        if token.group() == "}":
            return found, token.end()
        if token["name"]:
            opened.append((token, [token.end()]))
        elif token.group() in (",", ")") and opened:
            head, cuts = opened[-1]
            cuts.append(token.end())
            if token.group() == ")":
                opened.pop()
                parts = [text[start : end - 1].strip() for start, end in pairwise(cuts)]
                found.append(Call(head["name"].lower(), head.start(), token.end(), parts * (parts != [""])))
    return found, len(text)


def _respelt(text, now):
    for call in calls(text):
        if call.name in _RESPELT and not call.arguments:
            spelling = _RESPELT[call.name]
        elif call.name == "utcnow" and now:
            moment = f"'{now:%Y-%m-%dT%H:%M:%S.%f}0Z'"
            spelling = f"formatDateTime({', '.join([moment, *call.arguments])})" if call.arguments else moment
        else:
            continue
        return _respelt(text[: call.start] + spelling + text[call.end :], now)
    return text
