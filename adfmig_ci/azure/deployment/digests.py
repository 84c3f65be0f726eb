"""By which a rollback knows a definition again. Receipts store them, so what goes into one never changes.

A digest leaves out secrets, which could be guessed from it. Later releases know more, so it says which.
"""

import hashlib
import json
import re

from adfmig_ci.azure.deployment.comparing import canonical, comparable
from adfmig_ci.azure.deployment.secrets import Path, blanked, name_at, secrets, texts
from adfmig_ci.factory.documents import Json

# The digests of 0.2.0 do not say. These are the secrets that it knew, and must stay as they are.
_NAME = r"pass(?:word|wd|phrase)|pwd|secret|token|credential|(?:api|access|account|storage|sas)_?key"
_SECRETS = [
    rf"""((?:{_NAME})(?:_?(?:text|hash|value))?[\]"`]?(?:\s{{1,9}}(?:as\s{{1,9}})?(?:n?(?:var)?char|sysname)"""
    r"""[\s()\w]{0,9})?\s{0,99}[=(:]\s{0,99}N?['"]{1,9})[^'"\s,)](?:[^'"]|''(?=\w))*""",
    r"((?:password|pwd|accountkey|sharedaccesskey|client_?secret|[?&'](?:sig|code))=)[^;&'\"\s@:*][^;&'\"\s]*",
    r"(://[^/\s:'\"]{1,99}:)[^/\s@'\"]{1,199}(?=@)",
    r"()(?:\bdapi[0-9a-f]{32}|(?<![\w-])eyJ[\w-]{10,}\.[\w.-]{10,}|(?<![\w+/])[a-z0-9+/]{42,}=)",
]
_HINTS = ("pass", "pwd", "secret", "token", "credential", "key", "sig=", "code=", "://", "dapi", "eyj", "='")
_NAMED = rf"(?i)(?:{_NAME}|authorization|(?:functions?|subscription|private|api)[-_]?key)$"


def digest(properties: Json) -> str:
    shown = comparable(properties)
    left_out = secrets(shown)
    return _hash(shown, left_out) + (f" {json.dumps(left_out)}" if left_out else "")


def has_digest(properties: Json, stored: str) -> bool:
    shown, (wanted, _, listed) = comparable(properties), stored.partition(" ")
    if listed:  # where a secret has given way to something else, that is an edit
        return _hash(shown, [path for path in secrets(shown) if json.dumps(path) in listed]) == wanted
    return _hash(shown, []) == wanted or _hash(shown, _secrets_of_0_2_0(shown)) == wanted


def _hash(shown: Json, left_out: list[Path]) -> str:
    return hashlib.sha256(canonical(blanked(shown, left_out)).encode()).hexdigest()


def _secrets_of_0_2_0(shown: Json) -> list[Path]:
    def holds_one(text: str) -> bool:
        found = re.finditer("|".join(_SECRETS), text, re.IGNORECASE)
        has_hint = any(hint in text.lower() for hint in _HINTS)
        return has_hint and any(each[0] != each[each.lastindex or 0] + "***" for each in found)

    return [
        path
        for path, text, is_secure in texts(shown)
        if text and (is_secure or holds_one(text) or (text[0] != "@" and re.search(_NAMED, name_at(path))))
    ]
