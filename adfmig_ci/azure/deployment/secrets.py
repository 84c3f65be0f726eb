"""Where a definition holds a secret, or the mask that the service shows in place of one."""

import re
from collections.abc import Iterator
from copy import deepcopy
from functools import lru_cache
from typing import Any

from adfmig_ci.azure.exports.credentials import MASK
from adfmig_ci.redaction import SECRET_NAME, holds_secret, is_secret_name

Path = tuple[str | int, ...]

_NAMED = re.compile(rf"(?:{SECRET_NAME})$", re.IGNORECASE)
_holds_secret = lru_cache(4096)(holds_secret)  # a text is looked at before, after and in the reply
_VALUES = ("value", "defaultValue")


def children(node: Any) -> Iterator[tuple[Any, Any]]:
    return iter(node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ())


def at(node: Any, path: Path) -> Any:
    for step in path:
        node = node[step]
    return node


def texts(node: Any, path: Path = ()) -> Iterator[tuple[Path, str, bool]]:
    """Each string below `node`, and whether it is the value of a SecureString."""
    is_secure = isinstance(node, dict) and str(node.get("type")).lower() == "securestring"
    for step, value in children(node):
        if isinstance(value, str):
            yield (*path, step), value, is_secure and step in _VALUES
        else:
            yield from texts(value, (*path, step))


def name_at(path: Path) -> str:
    """What the value is called: a parameter's name, and not `defaultValue`."""
    return str(path[-2] if path[-1] in _VALUES and len(path) > 1 else path[-1])


def hidden(node: Any) -> list[Path]:
    """The secrets that `node` does not show. Writing it as it is would destroy them."""
    return [
        path
        for path, text, is_secure in texts(node)
        if text
        and (path[-1] == "encryptedCredential" or (is_secure and (MASK in text or not text.strip("*"))))
    ]


def secrets(node: Any) -> list[Path]:
    """Those, and whatever else looks like one."""
    return [
        path
        for path, text, is_secure in texts(node)
        if text and (is_secure or _holds_secret(text) or (text[0] != "@" and _is_named(name_at(path))))
    ]


def _is_named(name: str) -> bool:
    return is_secret_name(name) or bool(_NAMED.search(name))


def blanked(node: Any, paths: list[Path]) -> Any:
    """A copy with null at these paths."""
    node = deepcopy(node)
    for path in paths:
        at(node, path[:-1])[path[-1]] = None
    return node
