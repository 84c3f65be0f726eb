"""Keeps what looks like a secret out of reports and new files."""

import re
from collections.abc import Collection

MASK = "***"
_KEY = "(?:api|access|account|storage|sas)_?key"
SECRET_NAME = f"pass(?:word|wd|phrase)|pwd|secret|token|credential|{_KEY}"

# Every repetition is bounded or starts at a word's edge, so that the time stays linear.
_SECRETS = [
    # SECRET = 'x', also inside dynamic SQL, and after a type: @Password AS VARCHAR(50) = 'x'
    rf"""((?:{SECRET_NAME})(?:_?(?:text|hash|value))?[\]"`]?(?:\s{{1,9}}(?:as\s{{1,9}})?(?:n?(?:var)?char|sysname)"""
    r"""[\s()\w]{0,9})?\s{0,99}[=(:]\s{0,99}N?['"]{1,9})[^'"\s,)](?:[^'"]|''(?=\w))*""",
    # In a connection string or a URL.
    r"((?:password|pwd|accountkey|sharedaccesskey|client_?secret|[?&'](?:sig|code))=)[^;&'\"\s@:*][^;&'\"\s]*",
    r"(://[^/\s:'\"]{1,99}:)[^/\s@'\"]{1,199}(?=@)",
    # Keys and tokens that their shape gives away.
    r"()(?:\bdapi[0-9a-f]{32}|(?<![\w-])eyJ[\w-]{10,}\.[\w.-]{10,}|(?<![\w+/])[a-z0-9+/]{42,}=)",
]
_SECRET = re.compile("|".join(_SECRETS), re.IGNORECASE)
# Each match has one of these. Most SQL has none, and looking for them is many times quicker than the pattern.
_HINTS = ("passw", "passp", "pwd", "secret", "token", "credential", "://", "dapi", "eyj")
_KEY_HINT = re.compile(_KEY)
_EQUALS_HINT = re.compile(r"=(?:(?<=[?&']sig=)|(?<=[?&']code=)|(?<=[a-z0-9+/]{42}=))")
_IN_SQL = re.compile(
    rf"--[^\n]*|(?P<literal>'[^']*(?:''[^']*)*')|(?P<end>;|\n\n)|(?P<name>{SECRET_NAME})", re.I
)


def holds_secret(text: str) -> bool:
    """Whether a value is plainly given as one."""
    return _has_hint(text) and _masked(text) != text


def any_secret(texts: Collection[str]) -> bool:
    return _has_hint("\n".join(texts)) and any(map(holds_secret, texts))


def redact(sql: str) -> str:
    """Masks those values, and to be safe each literal that follows a secret's name in its statement."""
    if not _has_hint(sql):
        return sql
    is_named = False

    def mask(found: re.Match[str]) -> str:
        nonlocal is_named
        is_named = found.lastgroup == "name" or (is_named and found.lastgroup != "end")
        return f"'{MASK}'" if is_named and len(found["literal"] or "") > len("''") else found[0]

    return _IN_SQL.sub(mask, _masked(sql))


def _has_hint(text: str) -> bool:
    lower = text.lower()
    has_key = "key" in lower and _KEY_HINT.search(lower)
    return bool(has_key or _EQUALS_HINT.search(lower) or any(map(lower.__contains__, _HINTS)))


def _masked(text: str) -> str:
    return _SECRET.sub(lambda found: found[found.lastindex or 0] + MASK, text)
