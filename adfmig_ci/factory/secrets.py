"""Where a resource's JSON holds a secret, by its type, its name or its words."""

import json
from collections.abc import Iterator
from typing import Any

from adfmig_ci.factory import values
from adfmig_ci.factory.documents import Json, member
from adfmig_ci.factory.expressions import ExpressionError, Node
from adfmig_ci.redaction import holds_secret, is_secret_name

_KEYED_BY_DATA = ("translator", "paginationRules")  # such as a column `Password`, or a `pageToken`


def is_secure(node: Any) -> bool:
    return str(member(node, "type")).lower() == "securestring"


def without_secrets(declared: Json, given: Json | None = None) -> Json:
    """The parameters, or what is `given` for them, less those whose values no report may show."""
    secret = {name.lower() for name, each in declared.items() if is_secure(each) or is_secret_name(name)}
    return {k: v for k, v in (declared if given is None else given).items() if k.lower() not in secret}


def placed_texts(node: Any, name: str = "") -> Iterator[tuple[str, bool]]:
    """Each string below `node`, and whether it stands where a secret belongs."""
    if isinstance(node, str):
        yield node, is_secret_name(name)
    elif isinstance(node, list):
        for each in node:
            yield from placed_texts(each)
    elif isinstance(node, dict) and name not in _KEYED_BY_DATA:
        for key, value in node.items():
            yield from placed_texts(value, _name_of_value(node, name) if key == "value" else key)


def _name_of_value(node: Json, name: str) -> str:
    # Studio makes every connection string secure, though it may hold only an address.
    return "password" if is_secure(node) and name != "connectionString" else str(node.get("name", name))


def has_secret_in_place(node: Any) -> bool:
    return any(is_secret and is_spelt(text) for text, is_secret in placed_texts(node))


def spells_secret(value: Any) -> bool:
    """Whether its own words show one."""
    if is_secure(value):
        return is_spelt(value)
    if isinstance(plain := values.unwrapped(value), dict | list):
        return holds_secret(json.dumps(plain))
    return any(holds_secret(each) for each in values.pieces(read(value)) if isinstance(each, str))


def is_spelt(secret: Any) -> bool:
    """Whether Git shows it, and not only where it comes from."""
    plain = member(secret, "value") if is_secure(secret) else values.unwrapped(secret)
    is_fixed = isinstance(plain, str) and (values.fixed_text(read(plain)) or "").strip("* ")
    return bool(is_fixed) or spells_secret(plain)


def read(value: Any) -> Node:
    """Through a SecureString. A malformed expression is text."""
    try:
        return values.read(member(value, "value") if is_secure(value) else value)
    except ExpressionError:
        return values.literal(str(value))
