"""Rows of named columns, from JSON, CSV, SQL or SQLite, among whatever else was logged."""

import csv
import json
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.readers.document import Document, lower_keys

Record = dict[str, Any]

_MODEL_COLUMNS = ("model", "model_type", "model_filename")
_FLAT_OBJECT = re.compile(r'\{(?:[^{}"]++|"(?:[^"\\\n]++|\\.)*+")*+\}')
_INSERT = re.compile(r"insert\s+into\s+(\w+)\s*(?:\(([^()]*)\)\s*values\s*\((.*)\)\s*;)?", re.I)


@dataclass
class Records:
    rows: list[tuple[str, Record]] = field(default_factory=list)
    """Each with where it stands, for messages."""
    damage: str | None = None
    """Why there should have been more."""
    found: bool = False
    """Whether the format was there at all, if only as a header."""


def from_json(text: str, key: str) -> Records:
    """The objects that have this key, in an array (closed or not) or one to a line."""
    records = Records()
    for match in _FLAT_OBJECT.finditer(text):
        with suppress(ValueError, RecursionError):
            if key in (record := lower_keys(json.loads(match[0]))):
                records.rows.append((f"result {len(records.rows) + 1}", record))
    folded = text.lower()
    begun = max(folded.count(f'"{name}"') for name in (key, "build_commit"))
    is_array = re.search(r"^ *\[\s*(?:$|\{)", text, re.MULTILINE)
    records.found = bool(records.rows) or re.search(r'"build_commit"\s*:', folded) is not None
    if begun > len(records.rows):
        records.damage = "a result is cut off, or is not valid JSON"
    elif is_array and not re.search(r"^ *\]|\}\s*\]", text, re.MULTILINE):
        records.damage = "the JSON ends without its ], as it does when a run dies"
    return records


def from_csv(text: str, key: str) -> Records:
    """The lines under a header that has this key."""
    records = Records()
    header: list[str] = []
    delimiter = ","
    for number, line in _csv_lines(text):
        if found := _csv_header(line, key):
            (header, delimiter), records.found = found, True
            continue
        if not header:
            continue
        cells = [cell.strip() for cell in _cells(line, delimiter)]
        is_open = line.count('"') % 2 == 1
        if sum(map(bool, cells)) <= len(header) // 2 and not (is_open and line.startswith('"')):
            continue  # stderr, or an empty row
        if is_open or len(cells) < len(header):
            records.damage = f"line {number} is cut off"
        elif any(cells[len(header) :]):
            raise UsageError(
                f"line {number} has {len(cells)} fields under {len(header)} column names. "
                f"A value may hold an unquoted {delimiter!r}."
            )
        else:
            record = dict(zip(header, cells, strict=False))
            names = [record[name] for name in _MODEL_COLUMNS if name in record]
            if any(names) or not names:  # a row of totals names no model
                records.rows.append((f"line {number}", record))
    return records


def _csv_lines(text: str) -> Iterator[tuple[int, str]]:
    """A quoted value may hold a line break, but one stray quote must not swallow the log."""
    lines = text.split("\n")
    for index, line in enumerate(lines):
        following = lines[index + 1] if index + 1 < len(lines) else ""
        if line.count('"') % 2 and following.count('"') % 2:
            line, lines[index + 1] = f"{line} {following}", ""
        yield index + 1, line


def _csv_header(line: str, key: str) -> tuple[list[str], str] | None:
    if key not in line.lower().replace(" ", "_"):
        return None
    delimiter = max(",;\t|", key=line.count)
    cells = _cells(line.rstrip(delimiter), delimiter)
    names = [name.strip().lower().replace(" ", "_") for name in cells]
    return (names, delimiter) if len(names) > 2 and key in names else None


def from_sql(text: str, tables: Collection[str]) -> Records:
    """The statements are parsed, never run: logs mix builds whose columns differ."""
    records = Records()
    created = re.findall(r"create\s+table\s+(?:if\s+not\s+exists\s+)?(\w+)", text.lower())
    records.found = not set(tables).isdisjoint(created) and "build_commit" in text.lower()
    for number, line in enumerate(text.split("\n"), start=1):
        match = _INSERT.search(line)
        if match is None or match[1].lower() not in tables:
            continue
        if re.match(r"\s*[\u2018\u2019]", match[3] or ""):
            raise UsageError(f"line {number} has curly quotes, where SQL needs straight ones.")
        names = [name.strip().lower() for name in (match[2] or "").split(",")]
        cells = _cells(match[3] or "", ",", quote="'")
        if len(names) == len(cells):
            records.rows.append((f"line {number}", dict(zip(names, cells, strict=True))))
            records.found = True
        else:
            records.damage = f"line {number} is cut off, or does not name its columns"
    return records


def is_sqlite(document: Document) -> bool:
    return document.data.startswith(b"SQLite format 3\0")


def from_sqlite(document: Document, tables: Collection[str]) -> Records:
    try:
        rows = list(_sqlite_rows(document, tables))
    except sqlite3.Error as error:
        raise UsageError(f"cannot be read as an SQLite database: {error}.") from None
    return Records(rows, found=bool(rows))


def _sqlite_rows(document: Document, tables: Collection[str]) -> Iterator[tuple[str, Record]]:
    uri = f"{document.path.resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as database:
        database.row_factory = sqlite3.Row
        query = "SELECT lower(name) FROM sqlite_master WHERE type = 'table'"
        present = {row[0] for row in database.execute(query)}
        for table in (table for table in tables if table in present):
            for number, row in enumerate(database.execute(f"SELECT * FROM {table}"), start=1):
                yield f"row {number} of {table}", lower_keys(dict(row))


def _cells(line: str, delimiter: str, quote: str = '"') -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, quotechar=quote, skipinitialspace=True))
    except csv.Error:  # a field too long to be one of ours
        return []
