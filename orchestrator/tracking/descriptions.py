"""The Markdown that the UI shows at the top of a run."""

import io
import textwrap

from rich.console import Console

from orchestrator.analysis.result import Measurement, Result
from orchestrator.reports.bisection import Story
from orchestrator.reports.headline import headline
from orchestrator.reports.markdown import escape
from orchestrator.reports.terminal import print_result, print_sheet
from orchestrator.tracking.text import LONGEST_TAG

_WIDTH = 100
_MORE_ROWS_THAN_FIT = 600


def sweep_description(result: Result, is_live: bool) -> str:
    """The terminal's table, since the UI neither pads nor aligns the cells of a Markdown one."""
    rows = result.measurements
    if is_live:  # to the analysis, a case that waits for its turn looks interrupted
        rows = [row for row in rows if row.status != "incomplete"]
    if not rows:
        return "Nothing is measured yet."
    answer = ("Still running. So far: " if is_live else "") + escape(headline(result))
    result = result.model_copy(update={"measurements": rows[:_MORE_ROWS_THAN_FIT]})
    screen = io.StringIO()
    console = Console(file=screen, width=_WIDTH, color_system=None, emoji=False)
    if result.bisection:
        print_sheet(console, [Story(result).steps_grid()])
    else:
        print_result(console, result)
    whole = f"{answer}\n\n{_verbatim(screen.getvalue())}"
    if len(whole) <= LONGEST_TAG:
        return whole
    rest = "\n\nThe rest is in the artifact `report.md`."
    return whole[: LONGEST_TAG - len(rest)].rpartition("\n")[0] + rest


def failure_description(row: Measurement) -> str:
    headline = f"**{row.status}**: {escape(row.cause or '')}"
    return f"{headline}\n\n{_verbatim(row.excerpt)}" if row.excerpt else headline


def _verbatim(text: str) -> str:
    """Indented, not fenced, so that nothing in the text can end the block."""
    return textwrap.indent("\n".join(line.rstrip() for line in text.splitlines()), "    ")
