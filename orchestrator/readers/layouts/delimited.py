"""CSV, as programs write it and as spreadsheets save it again."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.readers.layouts.records import (
    Block,
    IsKnown,
    Record,
    cut_off,
    header,
    is_whole,
    row_under,
)

_DELIMITERS = ",;\t|"
_STARTS_A_NUMBER = re.compile(r'[,;\t|] *"?-?\d')
_NUMBER = re.compile(r"-?\d[\d.,\s']*(?:[eE][-+]?\d+)?(?:[^\w.,]+\d[\d.,]*)?")
_NAME = re.compile(r"[A-Za-z][\w/()]*(?: [\w/()]+)?")
_SPOKEN = re.compile(r", [a-z]+ [a-z]+|[a-z][.?!]$")


def find(lines: Sequence[str], is_known: IsKnown) -> list[Block]:
    """Any line with commas could be a header, so only those that a reader knows are."""
    blocks: list[Block] = []
    delimiter = ""
    for number, line in _joined(lines):
        if found := _header(number, line, is_known):
            head, delimiter = found
            blocks.append([head])
        elif delimiter and (delimiter in line or line.startswith('"')):
            cells = [cell.strip() for cell in split(line, delimiter)]
            if len(cells) > 2 and " " not in line and all(map(_NAME.fullmatch, cells)):
                blocks.append([Record(number, {}, "csv")])  # the header of some other table
                delimiter = ""
            elif row := _row(blocks[-1], number, line, cells, number == len(lines)):
                blocks[-1].append(row)
    return blocks


def split(line: str, delimiter: str, quote: str = '"') -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, quotechar=quote, skipinitialspace=True))
    except csv.Error:  # a field too long to be one of ours
        return []


def _joined(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """A quoted value may hold a line break, but one stray quote must not swallow the log."""
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if line.count('"') % 2 and number < len(lines) and lines[number].count('"') % 2:
            line += f" {next(numbered)[1]}"
        yield number, line


def _header(number: int, line: str, is_known: IsKnown) -> tuple[Record, str] | None:
    if " = " in line:  # as most lines of a verbose log have, and no header
        return None
    delimiter = max(_DELIMITERS, key=line.count)
    is_markdown = delimiter == "|" and (" |" in line or line.startswith("|"))
    if line.count(delimiter) < 2 or is_markdown or _STARTS_A_NUMBER.search(line):
        return None
    head = header(number, split(line.strip("\n ").rstrip(delimiter), delimiter), "csv")
    is_sentence = any(
        t.count(" ") > 4 or t.count("(") != t.count(")") for t in head.titles.values()
    )
    return (head, delimiter) if not is_sentence and is_known(head) else None


def _row(block: Block, number: int, line: str, cells: list[str], is_last: bool) -> Record | None:
    """None for stderr, prose and an empty row."""
    head, above = block[0], block[-1]
    width = len(head.fields)
    if line.count('"') % 2 and (line.startswith('"') or len(cells) > width // 2):
        return cut_off(number, "csv")
    if not any(map(_NUMBER.fullmatch, cells[1:])):
        return None
    if len(cells) != width and _SPOKEN.search(line):
        return None
    if len(cells) < width:
        is_row = sum(map(bool, cells)) > width // 2 or (is_last and number == above.line + 1)
        return cut_off(number, "csv") if is_row else None
    if any(cells[width:]):
        fault = f"line {number} has {len(cells)} fields under {width} column names. "
        return Record(number, {}, "csv", fault=fault + "A value may hold an unquoted separator.")
    is_open = is_last and len(cells) == width and not line.endswith('"')
    row = row_under(head, number, cells, is_open=is_open)
    last = list(head.fields)[-1]
    is_cut_rate = "t/s" in last and not is_whole(cells[-1], above.fields.get(last) or None)
    if is_open and (is_cut_rate or (last == "test" and not cells[-1])):
        return cut_off(number, "csv")
    return replace(row, is_aside=True) if _is_total(row) else row


def _is_total(row: Record) -> bool:
    keys = ("model", "model_type", "model_filename", "command")
    names = [row.fields[key] for key in keys if key in row.fields]
    first = next(iter(row.fields.values()), "").lower()
    return first in ("total", "totals", "sum", "average") or (bool(names) and not any(names))
