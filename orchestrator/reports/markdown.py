"""Reports as Markdown that pastes into a README or an MLflow description."""

import re
from collections.abc import Iterable, Sequence
from textwrap import indent

from orchestrator.analysis.result import Result
from orchestrator.reports.conclusion import answer_sheet, summary_sheet
from orchestrator.reports.rows import Sort
from orchestrator.reports.sheet import Grid, Heading, Remark, Sheet, Verbatim, printable
from orchestrator.reports.verdict_table import verdict_sheet

# Underscores inside a word are no emphasis, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<!\w)_+|_++(?!\w)")
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+#=]|(?<=\d)[.)](?= ))")


def escape(text: str) -> str:
    text = printable(" ".join(text.split()))
    text = _MARKUP.sub(lambda match: "".join(f"\\{mark}" for mark in match[0]), text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def table_lines(
    headers: Sequence[str], is_number: Sequence[bool], rows: Iterable[Sequence[str]]
) -> list[str]:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line("---:" if right else ":---" for right in is_number)
    return [line(map(escape, headers)), rule, *(line(map(escape, row)) for row in rows)]


def render_markdown(result: Result, sort: Sort = "config", next_steps: Sheet = ()) -> str:
    """A page is read from its top, so the answer comes first."""
    sheet = [*answer_sheet(result), *next_steps, *summary_sheet(result)]
    return sheet_as_markdown([*sheet, *verdict_sheet(result, sort)])


def sheet_as_markdown(sheet: Sheet) -> str:
    lines: list[str] = []
    for block in sheet:
        if lines and not (isinstance(block, Remark) and lines[-1].startswith("- ")):
            lines.append("")
        if isinstance(block, Heading):
            lines.append(f"**{escape(block.text)}**")
        elif isinstance(block, Grid):
            grid = block.flattened()
            headers = [header.text for header in grid.headers]
            cells = ([cell.text for cell in row] for row in grid.rows)
            lines += table_lines(headers, [header.is_number for header in grid.headers], cells)
        elif isinstance(block, Verbatim):  # indented, since a fence could be closed from inside
            lines.append(indent(printable(block.text), " " * 6))  # within the last list item
        else:
            lines.append("- " + _OPENS_A_BLOCK.sub(r"\1\\\2", escape(block.text)))
    return "\n".join(lines) + "\n"
