"""Keeps what looks like a secret out of reports and new files."""

import re
from collections.abc import Collection
from functools import lru_cache

MASK = "***"
_KEY = "(?:api|access|account|storage|sas|secret|private|functions?|subscription)[-_]?key"
SECRET_NAME = f"pass(?:word|wd|phrase)|pwd|{_KEY}|secret|token|credential|key_source"
# A bare `secret` or `credential` is mostly the name of one in Key Vault, and `bypass` is no `pass`.
_OF_A_VALUE = re.compile(
    rf"(?:pass(?:word|wd|phrase)|pwd|token|(?:client|app)[-_]?secret|authorization|{_KEY}"
    r"|(?<![a-z])pass|(?-i:[a-z]Pass))$",
    re.IGNORECASE,
)
_PLAIN = r"""[^\s'"@;&*{}()<>\[\]]"""  # a character of a value that is no placeholder
_MIXED = rf"(?={_PLAIN}{{0,99}}\d)(?={_PLAIN}{{0,99}}[a-z]{{2}}){_PLAIN}{{8,199}}"  # unlike a word or a date
# A warehouse has columns of these names too. The keys that Azure issues under them are long.
_SURROGATE = "(?:account|functions?|subscription)[-_]?key"
_ISSUED = rf"(?={_PLAIN}{{20}})"
# SECRET = 'x', also inside dynamic SQL, and after a type: @Password AS VARCHAR(50) = 'x'
_IS_GIVEN = (
    r"""(?:_?(?:text|hash|value))?[\]"`]?(?:\s{1,9}(?:as\s{1,9})?(?:n?(?:var)?char|sysname)"""
    r"""[\s()\w]{0,9})?\s{0,99}(?:=>?|[(:])\s{0,99}N?['"]{1,9}"""
)
_IS_INSERTED = r"(?:'+,\s{0,9}N?'|[^;'()]{0,199}\)\s{0,9}values[^;)]{1,199}?')"

# Every repetition is bounded or starts at a word's edge, so that the time stays linear.
_SECRETS = [
    rf"""((?!{_SURROGATE}|key_source)(?:{SECRET_NAME}){_IS_GIVEN})[^'"\s,)](?:[^'"]|''(?=\w))*""",
    rf"((?:{_SURROGATE}){_IS_GIVEN}){_ISSUED}{_PLAIN}*",
    r"(symmetric\s{1,9}key[^;]{1,300}?key_source\s{0,9}=\s{0,9}N?'+)[^'*]+",
    r"((?:@|\b[pv]_)pass\b[^=;,']{0,30}=\s{0,9}N?'+)[^'*]{6,}",  # before and after translation
    r"(@(?:password|pwd) ?= ?)(?=\w{0,99}\d)\w{8,}(?=\s{0,9}(?:[,;']|$))",  # EXEC needs no quotes
    # In a connection string or a URL.
    r"((?:password|pwd|accountkey|sharedaccesskey|client_?secret|[?&'](?:sig|code))=)[^;&'\"\s@:*][^;&'\"\s]*",
    rf"(;\s{{0,9}}(?:password|pwd|key)\s{{0,9}}=\s{{0,9}}){_PLAIN}{{6}}[^;'\"]*",
    rf"([?&](?:\w{{0,20}}token|{_KEY})=){_PLAIN}{{8,}}",
    r"(://[^/\s:'\"]{1,99}:)[^/\s@'\"]{1,199}(?=@)",
    # In a header or a comment.
    rf"(\bBearer |\bBasic (?=[\w+/]{{16}})|(?<![@\w])(?:password|pwd|{_KEY}) ?: ?){_MIXED}{_PLAIN}*",
    # Where T-SQL gives one by its place.
    r"(openrowset\s{0,9}\([^;)]{1,300}';\s{0,9}N?'[^;]{1,199};\s{0,9}N?'+)[^'*]+",
    r"(sp_addlinkedsrvlogin(?:[^,;]{1,199},){4}\s{0,9}N?'+)[^'*]+",
    rf"((?!{_SURROGATE})(?:password|pwd|{_KEY}){_IS_INSERTED}){_MIXED}(?=')",
    rf"({_SURROGATE}{_IS_INSERTED}){_ISSUED}{_MIXED}(?=')",
    rf"('){_MIXED}(?='+\s{{1,9}}as\s{{1,9}}[\[`]?(?:{SECRET_NAME})\b)",
    # Keys and tokens that their shape gives away.
    r"()(?:\bdapi[0-9a-f]{32}|(?<![\w-])eyJ[\w-]{10,}\.[\w.-]{10,}|(?<![\w+/])[a-z0-9+/]{42,}=)",
]
_SECRET = "(?i)" + "|".join(_SECRETS)  # slow to compile, and most runs meet no hint
# Each match has one of these. Most SQL has none, and looking for them is many times quicker than the pattern.
_HINTS = (
    *("pwd", "secret", "token", "credential", "'authorization'", "://", "dapi", "eyj"),
    *("bearer ", "basic ", "openrowset", "srvlogin"),
)
_PASS_HINT = re.compile(r"pass(?:w|phrase|'|(?<=[@_]pass)\b)")  # and not a passport
_KEY_HINT = re.compile(rf"{_KEY}|key_source|;\s*key")
_EQUALS_HINT = re.compile(r"=(?:(?<=[?&']sig=)|(?<=[?&']code=)|(?<=[a-z0-9+/]{42}=))")
_IN_SQL = re.compile(
    rf"--[^\n]*|(?P<literal>'[^']*(?:''[^']*)*')|(?P<end>;|\n\n)|(?P<name>{SECRET_NAME})", re.I
)


@lru_cache(4096)
def is_secret_name(name: str) -> bool:
    """Whether a parameter, a header or a property of this name is a secret itself."""
    return bool(_OF_A_VALUE.search(name[-30:]))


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
        literal = (found["literal"] or "")[1:-1]
        shown = f"'{MASK}'" if is_named and literal else found[0]
        is_name = found.lastgroup == "name" or (literal.isidentifier() and is_secret_name(literal))
        is_named = is_name or (is_named and found.lastgroup != "end")
        return shown

    return _IN_SQL.sub(mask, _masked(sql))


def _has_hint(text: str) -> bool:
    lower = text.lower()
    has_name = _PASS_HINT.search(lower) or ("key" in lower and _KEY_HINT.search(lower))
    return bool(has_name or _EQUALS_HINT.search(lower) or any(map(lower.__contains__, _HINTS)))


def _masked(text: str) -> str:
    return re.sub(_SECRET, lambda found: found[found.lastindex or 0] + MASK, text)
