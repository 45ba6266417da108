"""Markdown tables, with or without their outer bars, their rule or their header."""

import html
import re
from collections.abc import Sequence

from orchestrator.readers.layouts.records import (
    Block,
    IsKnown,
    Record,
    cut_off,
    header,
    is_whole,
    row_under,
)

SIZE = re.compile(r"[\d.,]+\s*[GM]iB", re.IGNORECASE)
_BORDER = re.compile(r"(?<!\\)\|")
_SPACED_BORDER = re.compile(r"(?<=\s)\||(?<!\\)\|(?=\s)")
_RULE = re.compile(r"[\s|:+]*[-=–—][-=–—\s|:+]*")
_NUMBER = re.compile(r"\d[\d.,]*(?:\s.*)?")
_DECIMAL = re.compile(r"\d[.,]\d")
_LOGGED = re.compile(r"\s*(?:[\w.]+ +){0,2}\w+_\w+: ")
_ENTITY = re.compile(r"&#?\w{2,8};")
_PREFIXED_RULE = re.compile(r"[^|]*\|[\s|:]*-{3}[-\s|:]*")
_SUBJECTS = ("model", "quant", "quantization", "size", "params", "backend", "cpu", "gpu")
_PATTERNS = ("ot", "override_tensor", "tensor_overrides")


def find(lines: Sequence[str], is_known: IsKnown) -> list[Block]:
    """Rows stay under the last header that they fit, since stderr comes between them."""
    blocks: list[Block] = []
    table: _Table | None = None
    strays: Block = []
    barred = [(number, line.strip()) for number, line in enumerate(lines, start=1) if "|" in line]
    for (number, line), (_, below) in zip(barred, [*barred[1:], (0, "")], strict=False):
        line = table.without_prefix(line) if table else line
        if _is_rule(line) or _LOGGED.match(line):
            continue
        is_last = number == len(lines)
        if head := _header(number, line, _is_rule(below), is_known):
            table, strays = _Table(head, line), []
            blocks.append(table.block)
        elif table and (row := table.row(number, line, is_last)):
            table.block.append(row)
        elif row := _headerless(number, line, is_last):
            if not strays or (row.fields and len(row.fields) != len(strays[0].fields)):
                blocks.append(strays := [])
            strays.append(row)
    return blocks


def _is_rule(line: str) -> bool:
    """A logger may have put a time or a name in front."""
    return bool(_RULE.fullmatch(line) or _PREFIXED_RULE.fullmatch(line))


def _header(number: int, line: str, is_ruled: bool, is_known: IsKnown) -> Record | None:
    cells = _cells(line)
    if len(cells) < 2 or any(_DECIMAL.search(cell) and _NUMBER.fullmatch(cell) for cell in cells):
        return None
    head = header(number, cells, "markdown")
    is_csv = " |" not in line and not line.startswith("|")
    return head if is_ruled or (not is_csv and is_known(head)) else None


class _Table:
    def __init__(self, head: Record, line: str) -> None:
        self.block = [head]
        self._head = head
        self._has_outer_bars = line.startswith("|") and line.endswith("|")
        self._above: list[str] = []

    def without_prefix(self, line: str) -> str:
        """A message without a newline runs into the next row."""
        rest = line[line.index("|") :]
        is_row = self._has_outer_bars and rest.startswith("| ") and rest.endswith("|")
        return rest if is_row and len(_cells(rest)) == len(self._head.fields) else line

    def row(self, number: int, line: str, is_last: bool) -> Record | None:
        width = len(self._head.fields)
        cells = _cells(line)
        if len(cells) == width - 1 and line.endswith("|") and not self._has_outer_bars:
            cells.append("")
        if len(cells) > width:
            cells = self._mended(line, cells)
        is_adjacent = number <= self.block[-1].line + 2
        is_unclosed = not line.endswith("|") and (is_last or line.startswith("|"))
        if len(cells) < width and (is_last or is_unclosed):
            is_row = line.startswith("|") or (is_adjacent and not self._has_outer_bars)
            return cut_off(number, "markdown") if is_row and len(cells) > 1 else None
        if len(cells) != width or not (is_adjacent or self._resembles(cells)):
            return None
        if is_unclosed and not is_whole(cells[-1], self._above[-1] if self._above else None):
            return cut_off(number, "markdown")
        self._above = self._with_dittos(cells)
        return row_under(self._head, number, self._above)

    def _with_dittos(self, cells: list[str]) -> list[str]:
        """People name a model once, and leave the cells below it empty."""
        if cells[0] or not self._above:
            return cells
        named = zip(self._head.fields, cells, self._above, strict=True)
        return [above if key in _SUBJECTS and not cell else cell for key, cell, above in named]

    def _resembles(self, cells: list[str]) -> bool:
        """Rows of another table, whose header was not pasted, can be just as wide."""
        pairs = zip(cells, self._above, strict=False)
        return sum(a[:1].isdigit() != b[:1].isdigit() for a, b in pairs if a and b) < 2

    def _mended(self, line: str, cells: list[str]) -> list[str]:
        """llama-bench does not escape a `|` in a model's name, or in a pattern of tensors."""
        keys = list(self._head.fields)
        if len(spaced := _cells(line, _SPACED_BORDER)) == len(keys):
            return spaced
        if keys[:2] == ["model", "size"]:
            cells = _with_whole_model(cells)
        if column := next((keys.index(key) for key in _PATTERNS if key in keys), None):
            end = column + 1 + len(cells) - len(keys)
            cells = [*cells[:column], "|".join(cells[column:end]), *cells[end:]]
        return cells


def _headerless(number: int, line: str, is_last: bool) -> Record | None:
    """Its keys are `column1` and so on."""
    cells = _cells(line, _SPACED_BORDER if " | " in line else _BORDER)
    has_size = any(map(SIZE.fullmatch, cells))
    if not (has_size or line.startswith("|")) or len(cells) < 2 or not _DECIMAL.search(line):
        return None
    is_unclosed = not line.endswith("|") and (is_last or line.startswith("|"))
    is_short = is_last and len(cells) < 6
    if has_size and (is_short or (is_unclosed and not is_whole(cells[-1], ""))):
        return cut_off(number, "markdown")
    cells = _with_whole_model(cells)
    fields = {f"column{n}": cell for n, cell in enumerate(cells, 1)}
    return Record(number, fields, "markdown", is_open=is_unclosed)


def _with_whole_model(cells: list[str]) -> list[str]:
    size = next((index for index, cell in enumerate(cells) if SIZE.fullmatch(cell)), 0)
    return ["|".join(cells[:size]), *cells[size:]] if size else cells


def _cells(line: str, border: re.Pattern[str] = _BORDER) -> list[str]:
    cells = border.split(line.removeprefix("|").removesuffix("|"))
    plain = (cell.strip().replace("**", "").strip("`").replace("\\|", "|") for cell in cells)
    return [_ENTITY.sub(lambda found: html.unescape(found[0]), cell).strip() for cell in plain]
