"""Each arm's own value, for results in which nothing is compared."""

from collections.abc import Sequence

from orchestrator.analysis.result import Measurement
from orchestrator.reports.formatting import display_unit, joined, quantity
from orchestrator.reports.html.forest import Forest, Line, Mark, band
from orchestrator.reports.html.parts import Caption, Part, Section
from orchestrator.reports.html.subject import Subject, kind_title
from orchestrator.reports.sheet import Cell, Header, Heading

PLACE = 30
_MOST_VALUES = 60
_MOST_PLOTS = 4
_CAPTION = Caption(
    "A marker is the value, and a line its interval or the standard deviation that its file states."
)


def section(subject: Subject) -> Section | None:
    """None where there is too little for a plot to help, or too much for it to be read."""
    if any(row.speedup for row in subject.result.comparisons):
        return None
    plots: dict[tuple[str, str], list[Measurement]] = {}
    for metric, matrix in subject.matrices.items():
        for test in (test for row in matrix.rows for test in row.tests):
            for own in (own for own in test.by_arm.values() if own.value):
                title = joined(subject.metric_title(metric), kind_title(test))
                plots.setdefault((title, own.unit), []).append(own)
    counts = [len(rows) for rows in plots.values()]
    if not 1 < max(counts, default=0) <= _MOST_VALUES or len(plots) > _MOST_PLOTS:
        return None
    parts: list[Part] = []
    for (title, _), rows in plots.items():
        parts += [Heading(title), _plot(subject, rows)]
    return Section("values", "Values", [*parts, _CAPTION])


def _plot(subject: Subject, rows: Sequence[Measurement]) -> Forest:
    unit, factor = display_unit(rows[0].unit, rows)
    has_rivals = len({row.arm for row in rows}) > 1
    groups: dict[str, list[Line]] = {}
    for row in rows:
        look, case = subject.looks[row.arm], subject.case_title(row.case)
        low, value, high = band(row, factor)
        title, name = (case, look.name) if has_rivals else ("", case)
        line = Line(name, look.shade, Mark(value, low, high), [Cell(quantity(row), "best")])
        groups.setdefault(title, []).append(line)
    axis = f"{unit or rows[0].metric}, {rows[0].better} is better"
    name_header = "arm" if has_rivals else "case"
    return Forest(name_header, axis, [Header("value", True)], list(groups.items()), margin=None)
