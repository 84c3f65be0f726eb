"""Finds where each definition of a script starts and ends, in one cheap scan that reads none of them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from adfmig_ci.tsql.lexer import REST_OF_GO, comment_end
from adfmig_ci.tsql.names import Name, name_parts
from adfmig_ci.tsql.refusal import Refusal

_PART = r'(?:\[(?:[^\]]|\]\]){1,128}\]|"[^"]+"|[\w#@$]+)'
_GAP = r"(?:\s|--[^\r\n]*[\r\n]|/\*(?:[^*/]|\*(?!/)|/(?!\*)|/\*(?:[^*]|\*(?!/))*\*/)*\*/)"
# Every branch starts with a fixed character, which lets the scan skip other text at full speed.
_LANDMARK = re.compile(
    rf"""'[^']*'|"[^"]*"|--[^\r\n]*|/\*|\n[ \t]*go{REST_OF_GO}|\r[ \t]*go{REST_OF_GO}|create\b|alter\b|use\b
    |\[\w*(?:[^\w\]]|\]\])(?:[^\]]|\]\]){{0,128}}\]  # a name such as [Land Use Code] or [Bob's]""",
    re.VERBOSE,
)
_HEAD = re.compile(
    rf"""(?:((?:create|or|alter|external|materialized){_GAP}+){{1,4}}(table|view|function|proc(?:edure)?)\b|use)
    {_GAP}*({_PART}(?:{_GAP}*\.{_GAP}*{_PART}){{0,2}})""",
    re.VERBOSE | re.IGNORECASE,
)
_LONGEST_HEAD = 10_000  # with its comments
_CHANGE = re.compile(rf"(?:{_GAP}|with\b|(?:no)?check\b)*(?:add|alter|drop)\b", re.IGNORECASE)
_LOWER_ASCII = bytes(range(256)).lower()


class Entry(NamedTuple):
    path: str
    start: int
    end: int
    line: int
    database: str | None


def scan(path: str, text: str) -> Iterator[tuple[str, Name, Entry]]:
    # One character for each of the text's, so that offsets hold; `str.lower` can change the length.
    lowered = text.encode("ascii", "replace").translate(_LOWER_ASCII).decode()
    position, database, counted, line = 0, None, 0, 1
    opened: tuple[str, Name, Entry] | None = None
    while match := _LANDMARK.search(lowered, position):
        start, position = match.span()
        first = lowered[start]
        if first == "/":
            position = comment_end(text, start) or len(text)
        if first in "'\"[-/":
            continue
        head = None
        if first not in "\r\n":
            inside_word = start and (text[start - 1].isalnum() or text[start - 1] in "_[@#$")
            head = None if inside_word else _HEAD.match(text, start, start + _LONGEST_HEAD)
            # What a procedure creates when it runs is no definition.
            if not head or (
                opened and opened[0] == "procedure" and (head[2] or "").lower()[:4] not in ("proc", "func")
            ):
                continue
        if opened:
            yield opened[0], opened[1], opened[2]._replace(end=start)
            opened = None
        if head and (parts := _parts(head[3])):
            if not head[1]:
                database = parts[-1].lower()
            elif kind := _kind(head):
                line, counted = line + text.count("\n", counted, start), start
                own = parts[0].lower() if len(parts) == 3 else database
                opened = kind, Name.of(parts), Entry(path, start, len(text), line, own)
    if opened:
        yield opened


def _parts(text: str) -> list[str]:
    try:
        return [] if text[0] == "#" else name_parts(text)
    except Refusal:
        return []


def _kind(head: re.Match[str]) -> str | None:
    kind = head[2].lower()
    if kind == "table" and head[0][0] in "aA":
        return "change" if _CHANGE.match(head.string, head.end(), head.endpos) else None
    return "procedure" if kind == "proc" else kind
