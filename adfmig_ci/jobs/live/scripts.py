"""Takes Databricks SQL apart into what EXPLAIN can compile, since a script is resolved only as it runs."""

import re
from collections.abc import Mapping, Set
from typing import NamedTuple

from adfmig_ci.tsql.calls import NAME, masked, name_of
from adfmig_ci.tsql.names import Name

_FLAGS = re.IGNORECASE | re.DOTALL
_VARIABLE = r"(?:`[^`]*`)+|\w+"
# What can stand before a statement, with no semicolon between.
_OPENING = re.compile(
    r"\s*(?:\w+\s*:(?!:)|BEGIN\b(?:\s+ATOMIC\b)?|ELSE\b|LOOP\b|REPEAT\b"
    r"|DECLARE\s+(?:EXIT|CONTINUE)\s+HANDLER\s+FOR\s+(?:SQLSTATE\s+'\w*'|NOT\s+FOUND|\w+))",
    _FLAGS,
)
_TEST = re.compile(r"\s*(?:(IF|ELSEIF|WHILE)\b|FOR\s+(?:\w+\s+AS\b)?)", _FLAGS)
_DECLARE = re.compile(rf"\s*DECLARE\s+({_VARIABLE})\s+(.+?)(?:\s+DEFAULT\b(.*))?\s*", _FLAGS)
_ASSIGN = re.compile(rf"\s*SET\s+(?:VAR(?:IABLE)?\s+)?(?:{_VARIABLE}|\([^)]*\))\s*=(.*)", _FLAGS)
_DEFINES = re.compile(
    rf"\s*(?:CREATE|ALTER)\s+(?:OR\s+REPLACE\s+)?(?:TEMP\w*\s+)?(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?({NAME})"
    rf"(?:\s+RENAME\s+TO\s+({NAME})|.*?\bAS\s+(?=SELECT\b|WITH\b|\()(.*))?",
    _FLAGS,
)
_COMPILED = re.compile(r"\s*(?:\(|(?:SELECT|WITH|VALUES|INSERT|UPDATE|DELETE|MERGE)\b)", _FLAGS)
_COMPUTED = re.compile(r"\b(?:IDENTIFIER|read_files)\s*\(|^\s*EXECUTE\s+IMMEDIATE\b", _FLAGS)
_WORDS = re.compile(rf"(?<!:):arg\w+|(?:\.\s*|\bAS\s+)?(?:{_VARIABLE})", _FLAGS)
_OWN = ("v_", "adfmig_")  # how translations name variables, so that no column has the name of one


class Script(NamedTuple):
    statements: list[str]
    unknown: int  # statements whose text or names only a run knows
    defined: set[Name]  # the tables and views that it creates or changes
    created: Set[Name] = frozenset()  # those of them that need not exist before it runs

    def changes(self, statement: str) -> bool:
        """Whether it defines a table that the statement names, temporary ones included."""
        words = {each.replace("`", "") for each in re.findall(_VARIABLE, statement.lower())}
        return any(name.name in words for name in self.defined)


def taken_apart(sql: str, parameters: Mapping[str, str]) -> Script:
    """Each variable and marker becomes a NULL of its type. `parameters` have theirs."""
    reader = _Reader(sql, parameters)
    for piece in re.finditer(r"[^;]+", reader.mask):
        reader.read(*piece.span())
    return Script(reader.statements, reader.unknown, reader.defined, reader.created)


class _Reader:
    def __init__(self, sql: str, parameters: Mapping[str, str]) -> None:
        self._sql, self.mask = sql, masked(sql)
        self._types = {name.strip("`").lower(): kind for name, kind in parameters.items()}
        self.statements: list[str] = []
        self.defined: set[Name] = set()
        self.created: set[Name] = set()
        self.unknown = 0

    def read(self, start: int, end: int) -> None:
        mask = self.mask
        while found := _OPENING.match(mask, start, end) or _TEST.match(mask, start, end):
            start = found.end()
            if found.re is _TEST:
                stop, after = self._end_of_test(start, end)
                self._add(start, stop, "SELECT " if found[1] else "")
                if not found[1]:  # the loop's columns are variables, of types that only it knows
                    self._types |= dict.fromkeys(re.findall(r"\w+", found[0].lower())[1:2], "")
                start = after
        if found := _DECLARE.fullmatch(mask, start, end):
            if found[3]:
                self._add(*found.span(3), "SELECT ")
            self._types[self._sql[slice(*found.span(1))].strip("`").lower()] = found[2]
        elif found := _ASSIGN.fullmatch(mask, start, end):
            self._add(*found.span(1), "" if re.match(r"\s*SET\s+\(", found[0], _FLAGS) else "SELECT ")
        elif found := _DEFINES.match(mask, start, end):
            names = [name_of(self._sql[slice(*found.span(n))]) for n in (1, 2) if found[n]]
            is_altered = found[0].lstrip().upper().startswith("ALTER")
            self.created |= set(names[is_altered:]) - self.defined  # a swap first renames the table away
            self.defined.update(names)
            if found[3]:
                self._add(*found.span(3))
        else:
            self._add(start, end)

    def _end_of_test(self, start: int, end: int) -> tuple[int, int]:
        depth = 0
        for word in re.compile(r"(?<![.\w])(?:CASE|END|THEN|DO)\b", _FLAGS).finditer(self.mask, start, end):
            depth += (word[0].upper() == "CASE") - (word[0].upper() == "END")
            if not depth and word[0].upper() in ("THEN", "DO"):
                return word.span()
        return end, end

    def _type_of(self, name: str) -> str | None:
        """Of a marker, or of what is surely a variable."""
        if name.startswith(":"):
            return "STRING"
        return self._types.get(name) if name.startswith(_OWN) else None

    def _add(self, start: int, end: int, before: str = "") -> None:
        mask = self.mask[start:end]
        is_known = not _COMPUTED.search(mask)
        if is_known and not _COMPILED.match(before + mask):
            return
        start, parts = start + len(mask) - len(mask.lstrip()), [before]  # comments go with the spaces
        for word in _WORDS.finditer(self.mask, start, end):
            name = self._sql[slice(*word.span())].strip("`").lower()
            if kind := self._type_of(name):
                parts += [self._sql[start : word.start()], f"CAST(NULL AS {kind})"]
                start = word.end()
            elif name in self._types:  # it may as well be a column
                is_known = False
        if is_known:
            self.statements.append("".join([*parts, self._sql[start:end]]).strip())
        else:
            self.unknown += 1
