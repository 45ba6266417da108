"""A result in the terminal. Users' text is wrapped in Text, so it is never read as markup."""

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from orchestrator.analysis.result import Result
from orchestrator.reports.verdict_table import (
    Row,
    Sort,
    VerdictTable,
    describe_failure,
    failure_groups,
    verdict_table,
)

_WIDTH_WHEN_PIPED = 100
_EXCERPT_LINES = 6
_VERDICT_STYLES = {"faster": "bold green", "slower": "bold red", "same": "cyan", "baseline": "dim"}


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _WIDTH_WHEN_PIPED)
    return console


def print_result(console: Console, result: Result, sort: Sort = "config") -> None:
    table = verdict_table(result, sort)
    console.print(Text(table.title, style="bold"))
    _print_table(console, table)
    if result.comparisons:
        console.print(Text(_legend(table), style="dim"))
    for group in failure_groups(result):
        console.print(Text(f"✗ {describe_failure(group)}", style="red"), soft_wrap=True)
        if excerpt := group[0].excerpt:
            lines = [line for line in excerpt.splitlines() if line.strip()][-_EXCERPT_LINES:]
            console.print(Padding.indent(Text("\n".join(lines), style="dim"), 4))
    for note in result.notes:
        console.print(Text(f"! {note.text}", style="yellow"))


def _print_table(console: Console, table: VerdictTable) -> None:
    """Case titles span the columns, so the table is drawn in pieces of equal column widths."""
    rows = [row for _, section in table.sections for row in section]
    widths = [
        max(Text(cell).cell_len for cell in (column.header, *map(column.cell, rows)))
        for column in table.columns
    ]
    gaps = len(widths) - 1
    gap = 2 if sum(widths) + 2 * gaps <= console.width else 1
    # Only names give way to a narrow terminal; a number is never cut.
    widths[0] = max(min(widths[0], console.width - sum(widths[1:]) - gap * gaps), 12)

    def grid() -> Table:
        piece = Table.grid(padding=(0, gap))
        piece.width = sum(widths) + gap * gaps
        for column, width in zip(table.columns, widths, strict=True):
            justify = "right" if column.is_number else "left"
            piece.add_column(justify=justify, width=width, overflow="fold")  # type: ignore[arg-type]
        return piece

    header = grid()
    header.add_row(*(column.header for column in table.columns), style="bold")
    console.print(header, crop=False)
    console.print(box.HORIZONTALS.top * (sum(widths) + gap * gaps), style="dim", soft_wrap=True)
    for title, section in table.sections:
        if title:
            console.print(Text(title, style="bold blue"))
        body = grid()
        for row in section:
            body.add_row(*(Text(c.cell(row), _style(c.header, row)) for c in table.columns))
        console.print(body, crop=False)


def _style(header: str, row: Row) -> str:
    if header in ("drift", "open", "close"):
        return "dim"
    if header not in ("verdict", "speedup"):
        return ""
    return "red" if row.measurement.status != "ok" else _VERDICT_STYLES.get(row.verdict, "yellow")


def _legend(table: VerdictTable) -> str:
    meanings = {
        "speedup": "speedup: above 1 is better than the baseline",
        "drift": "drift: how much the baseline slowed during the run",
        "open": "open, close: the speedup in the first and second half of the blocks",
    }
    return "; ".join(meanings[c.header] for c in table.columns if c.header in meanings)
