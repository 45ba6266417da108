"""Reports in the terminal. Users' text goes into segments, so it is never read as markup."""

import re
from collections.abc import Iterator, Sequence
from textwrap import indent

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from orchestrator.analysis.result import Result
from orchestrator.reports.rows import Sort
from orchestrator.reports.sheet import (
    Cell,
    Grid,
    Heading,
    Remark,
    Sheet,
    Verbatim,
    one_line,
    printable,
)
from orchestrator.reports.verdict_table import verdict_sheet

_WIDTH_WHEN_PIPED = 100
_EXCERPT_LINES = 6
_MOST_EXCERPTS = 8
_NARROWEST_NAME = 12
_COMFORTABLE_NAME = 24
_STYLES = {
    tone: Style.parse(style)
    for tone, style in {
        "good": "bold green",
        "bad": "bold red",
        "same": "cyan",
        "unsure": "yellow",
        "dim": "dim",
        "best": "bold",
        "tied": "underline",
    }.items()
}
_TITLE = Style.parse("bold blue")
_REMARKS = {
    "legend": ("", "dim"),
    "fact": ("", ""),
    "warning": ("! ", "yellow"),
    "failure": ("✗ ", "red"),
}


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _WIDTH_WHEN_PIPED)
    return console


def print_result(console: Console, result: Result, sort: Sort = "config") -> None:
    print_sheet(console, verdict_sheet(result, sort))


def print_sheet(console: Console, sheet: Sheet) -> None:
    excerpts = sum(isinstance(block, Remark) and bool(block.excerpt) for block in sheet)
    for index, block in enumerate(sheet):
        if isinstance(block, Heading):
            text = "\n" * bool(index) + one_line(block.text)
            console.print(Text(text, style="bold"), soft_wrap=True)
        elif isinstance(block, Grid):
            grid = _fitted(block, console.width)
            console.print(Segments(_draw(grid, console.width)), crop=False, end="")
            print_sheet(console, grid.legend)
        elif isinstance(block, Verbatim):
            console.print(Text(indent(printable(block.text), "    "), "cyan"), soft_wrap=True)
        else:
            _print_remark(console, block, with_excerpt=excerpts <= _MOST_EXCERPTS)


def natural_width(grid: Grid) -> int:
    return sum(_widths(grid)) + 2 * (len(grid.headers) - 1)


def _print_remark(console: Console, remark: Remark, with_excerpt: bool) -> None:
    mark, style = _REMARKS[remark.kind]
    text = mark + one_line(remark.text)
    if remark.kind != "failure":
        console.print(Text(text, style=style))
        return
    segments = [Segment(text, Style.parse(style)), Segment.line()]
    if remark.excerpt and with_excerpt:
        lines = [line for line in remark.excerpt.splitlines() if line.strip()][-_EXCERPT_LINES:]
        for line in lines:
            for piece in chop_cells(printable(line.expandtabs()), max(console.width - 4, 1)):
                segments += [Segment(f"    {piece}", _STYLES["dim"]), Segment.line()]
    console.print(Segments(segments), crop=False, end="")


def _widths(grid: Grid) -> list[int]:
    columns = zip((header.text for header in grid.headers), *grid.rows, strict=True)
    return [
        max(map(cell_len, map(one_line, {header, *(cell.text for cell in cells)})))
        for header, *cells in columns
    ]


def _fitted(grid: Grid, width: int) -> Grid:
    if all(len(rows) == 1 for _, rows in grid.sections):
        flat = grid.flattened()
        if natural_width(flat) <= width:
            return flat
    widths = _widths(grid)
    widths[0] = min(widths[0], _COMFORTABLE_NAME)
    kept = list(range(len(widths)))
    for order in sorted({header.drop_order for header in grid.headers} - {0}):
        if sum(widths[index] + 1 for index in kept) - 1 > width:
            kept = [index for index in kept if grid.headers[index].drop_order != order]
    return grid if len(kept) == len(widths) else grid.only(kept)


def _draw(grid: Grid, width: int) -> Iterator[Segment]:
    """Drawn here because titles span the columns, and rich's Table takes 1 ms a row."""
    widths = _widths(grid)
    gaps = len(widths) - 1
    gap = 2 if sum(widths) + 2 * gaps <= width else 1
    # Only names give way to a narrow terminal, and only if that helps; a number is never cut.
    if (room := width - sum(widths[1:]) - gap * gaps) >= _NARROWEST_NAME:
        widths[0] = min(widths[0], room)
    layout = [(w, header.is_number) for w, header in zip(widths, grid.headers, strict=True)]
    yield from _draw_row([Cell(header.text, "best") for header in grid.headers], layout, gap)
    yield Segment("─" * (sum(widths) + gap * gaps), _STYLES["dim"])
    yield Segment.line()
    for title, rows in grid.sections:
        if title:
            yield from (Segment(one_line(title), _TITLE), Segment.line())
        for row in rows:
            yield from _draw_row(row, layout, gap)


def _draw_row(row: list[Cell], layout: Sequence[tuple[int, bool]], gap: int) -> Iterator[Segment]:
    name, overflow = one_line(row[0].text), []
    if cell_len(name) > layout[0][0]:
        name, *overflow = _folded(name, layout[0][0])
        row = [Cell(name, row[0].tone), *row[1:]]
    blanks = 0
    for cell, (width, is_number) in zip(row, layout, strict=True):
        padding = width - cell_len(one_line(cell.text))
        blanks += padding if is_number else 0
        for part in cell.parts or [cell] * bool(cell.text):
            yield Segment(" " * blanks + one_line(part.text), _STYLES.get(part.tone))
            blanks = 0
        blanks += gap if is_number else gap + padding
    yield Segment("".join(f"\n{line}" for line in overflow) + "\n")


def _folded(name: str, width: int) -> list[str]:
    """After a separator where it can, since `GROUP=1` above a lone `6` reads as another arm."""
    lines = [""]
    for word in re.findall(r"[^ ,:]*[ ,:]|[^ ,:]+", name):
        for piece in chop_cells(word, width - 1):
            if cell_len(lines[-1] + piece) > width:
                lines.append(" ")
            lines[-1] += piece
    return lines
