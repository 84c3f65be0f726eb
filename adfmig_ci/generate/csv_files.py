"""A store in a folder of CSV files, as spreadsheets save them."""

import csv
import io
import json
from itertools import islice
from pathlib import Path

from adfmig_ci.generate.rows import REQUIRED, Mistake, Store, plain

MAX_BYTES = 100 * 1024 * 1024
MAX_LINES = 2_000_000  # a spreadsheet can save a million empty ones
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 30


class _Unreadable(Exception):
    def __init__(self, message: str, row: int | None = None) -> None:
        self.message, self.row = message, row


def read_folder(folder: Path) -> Store:
    store = Store()
    files = {each.name.lower(): each for each in sorted(folder.iterdir())}
    for table in REQUIRED:
        file = files.get(f"{table}.csv", folder / f"{table}.csv")
        try:
            text = _text(file, table)
            delimiter, titles = _layout(text, table)
            header, *lines = _records(text, delimiter)[titles:]
            store.add(table, file.name, header, enumerate(lines, titles + 2))
        except _Unreadable as error:
            store.mistakes.append(Mistake(file.name, error.row, None, error.message))
    return store


def _text(file: Path, table: str) -> str:
    if not file.is_file():
        raise _Unreadable(f"Is not in {file.parent}. Add it, with the columns {', '.join(REQUIRED[table])}.")
    if file.stat().st_size > MAX_BYTES:
        raise _Unreadable(f"Is over {MAX_BYTES // 2**20} MiB. Is it the right file?")
    raw = file.read_bytes()
    try:
        text = io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw)).read()
    except UnicodeDecodeError:
        raise _Unreadable("Is not UTF-8 text. Save it as CSV UTF-8.") from None
    if text.count("\n") > MAX_LINES:
        raise _Unreadable(f"Has over {MAX_LINES:,} lines. Split the store into several.")
    return text


def _layout(text: str, table: str) -> tuple[str, int]:
    """The delimiter, and the number of rows above the header, which has the most of the required names."""
    wanted, tried = set(map(plain, REQUIRED[table])), [(0, 0, "")]
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
        for above, cells in enumerate(islice(reader, _MOST_TITLE_ROWS)):
            tried.append((-len(wanted.intersection(map(plain, cells))), above, delimiter))
    found, above, delimiter = min(tried)
    if -found < 2:
        raise _Unreadable(f"Has no header. Give it one, with the columns {', '.join(REQUIRED[table])}.")
    return delimiter, above


def _records(text: str, delimiter: str) -> list[list[str]]:
    records: list[list[str]] = []
    try:
        records.extend(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise _Unreadable(
            f"A quoted cell does not end at a delimiter, or has over {csv.field_size_limit():,} characters."
            ' Close its quote, and write a quote inside it as "".',
            len(records) + 1,
        ) from None
    return records
