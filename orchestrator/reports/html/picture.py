"""The page's curves as one image, for places that take no HTML."""

import math
import textwrap
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from orchestrator.errors import UsageError
from orchestrator.reports.html import drawing
from orchestrator.reports.html.plots.curves import Curves
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.sheet import one_line
from orchestrator.reports.verdict_table import result_title

_SUFFIXES = (".png", ".svg", ".pdf")
_CHARACTERS_ACROSS = 54
_LINE_INCHES = 0.22
# Around each chart.
_TITLE_LINES, _REMARK_LINES = 3, 3


def save_curves(subject: Subject, path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"--curves: {path} should end in one of {', '.join(_SUFFIXES)}.")
    curves = Curves(subject, subject.looks, marks_best=True)
    if not curves.shown:
        raise UsageError(
            "--curves: there is no curve to draw. It needs cases that differ in one number alone, "
            "such as the depth or the prompt's length."
        )
    with drawing.style():
        figure = _figure(curves, result_title(subject.result))
        try:
            figure.savefig(path, dpi=150, facecolor=drawing.PAPER, bbox_inches="tight")
        except OSError as error:
            raise UsageError(f"--curves: {path} cannot be written: {error.strerror}.") from None


def _figure(curves: Curves, title: str) -> Figure:
    columns = min(2, len(curves.shown))
    rows = math.ceil(len(curves.shown) / columns)
    one_row = [_TITLE_LINES * _LINE_INCHES, drawing.HEIGHT, _REMARK_LINES * _LINE_INCHES]
    figure = Figure(figsize=(columns * drawing.WIDTH, rows * sum(one_row)))
    cells = figure.subfigures(3 * rows, columns, squeeze=False, height_ratios=rows * one_row)
    for index in range(len(curves.shown)):
        row, column = divmod(index, columns)
        above, canvas, below = cells[3 * row : 3 * row + 3, column]
        heading, _, remark = curves.draw(index, canvas)
        above.text(0.005, 0.1, _wrapped(heading, 1, _TITLE_LINES), color=drawing.INK, va="bottom")
        below.text(0.005, 0.85, _wrapped(remark, 1, _REMARK_LINES), va="top")
    looks = curves.arms.values()
    longest = max((len(look.name) for look in looks), default=0)
    figure.legend(
        [Line2D([], [], color=look.colour, marker=look.marker) for look in looks],
        [_wrapped(look.name, columns) for look in looks],
        title=_wrapped(title, columns),
        title_fontproperties={"weight": "bold"},
        ncols=max(1, columns * _CHARACTERS_ACROSS // (longest + 10)),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderaxespad=0,
        alignment="left",
        frameon=False,
    )
    caption = f"The values are on a logarithmic axis. {curves.caption}"
    figure.text(0.005 / columns, 0, _wrapped(caption, columns), va="top")
    return figure


def _wrapped(text: str, columns: int, most_lines: int = 6) -> str:
    return textwrap.fill(one_line(text), columns * _CHARACTERS_ACROSS, max_lines=most_lines)
