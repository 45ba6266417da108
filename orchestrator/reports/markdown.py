"""A result as Markdown that pastes into a README or an MLflow description."""

import re
from collections.abc import Iterable, Sequence

from orchestrator.analysis.result import Result
from orchestrator.reports.verdict_table import Sort, describe_failure, failure_groups, verdict_table

# An underscore inside a word is no emphasis, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")


def escape(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def table_lines(
    headers: Sequence[str], is_number: Sequence[bool], rows: Iterable[Sequence[str]]
) -> list[str]:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line("---:" if right else ":---" for right in is_number)
    return [line(map(escape, headers)), rule, *(line(map(escape, row)) for row in rows)]


def render_markdown(result: Result, sort: Sort = "config") -> str:
    table = verdict_table(result, sort)
    headers = ["case", *(column.header for column in table.columns)]
    is_number = [False, *(column.is_number for column in table.columns)]
    rows = [
        [title, *(column.cell(row) for column in table.columns)]
        for title, section in table.sections
        for row in section
    ]
    first = 0 if any(title for title, _ in table.sections) else 1
    lines = [f"**{escape(table.title)}**", ""]
    lines += table_lines(headers[first:], is_number[first:], (row[first:] for row in rows))
    remarks = [*map(describe_failure, failure_groups(result)), *(n.text for n in result.notes)]
    if remarks:
        lines += ["", *(f"- {escape(remark)}" for remark in remarks)]
    return "\n".join(lines) + "\n"
