"""SQL statements, and the SQLite database that they build."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.readers.layouts.delimited import split
from orchestrator.readers.layouts.records import Block, IsKnown, Record, header, lower_keys

_CREATE = re.compile(r"create\s+table\s+(?:if\s+not\s+exists\s+)?\w+\s*\(", re.IGNORECASE)
_COLUMN = re.compile(r"[(,]\s*(\w+)")
_MOST_COLUMNS = 200
_INSERT = re.compile(
    r"insert\s+into\s+(\w+)\s*(?:\(([^()]*)\)\s*values\s*\((.*)\)\s*;)?", re.IGNORECASE
)


def find(lines: Sequence[str]) -> list[Block]:
    """The statements are parsed, never run: logs mix builds whose columns differ."""
    blocks: list[Block] = []
    for number, line in enumerate(lines, start=1):
        if created := _CREATE.search(line):
            statement = " ".join(lines[number - 1 : number + _MOST_COLUMNS])[created.end() - 1 :]
            blocks.append([header(number, _COLUMN.findall(statement.partition(")")[0]), "sql")])
        elif inserted := _INSERT.search(line):
            record = _inserted(number, inserted)
            if not record.damage:
                blocks.append([record])
            elif blocks:
                blocks[-1].append(record)
    return blocks


def _inserted(number: int, statement: re.Match[str]) -> Record:
    names = [name.strip().lower() for name in (statement[2] or "").split(",")]
    cells = split(statement[3] or "", ",", quote="'")
    if re.match(r"\s*[\u2018\u2019]", statement[3] or ""):
        fault = f"line {number} has curly quotes, where SQL needs straight ones."
        return Record(number, dict.fromkeys(names), "sql", fault=fault)
    if len(names) != len(cells):
        damage = f"line {number} is cut off, or does not name its columns"
        return Record(number, {}, "sql", damage=damage)
    return Record(number, dict(zip(names, cells, strict=True)), "sql")


def find_in_database(path: Path, is_known: IsKnown) -> list[Block]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            return [block for block in _tables(database, is_known) if block]
    except sqlite3.Error as error:
        raise UsageError(f"cannot be read as an SQLite database: {error}.") from None


def _tables(database: sqlite3.Connection, is_known: IsKnown) -> Iterator[Block]:
    database.row_factory = sqlite3.Row
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRT%'"
    for (table,) in database.execute(query).fetchall():
        rows = database.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
        if is_known(header(1, (column[0] for column in rows.description), "sql")):
            yield [
                Record(1, lower_keys(dict(row)), "sql", place=f"row {number} of {table}")
                for number, row in enumerate(rows, start=1)
            ]
