"""Each arm's own value on each row of the matrix, for results in which nothing is compared."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup
from matplotlib.axes import Axes

from orchestrator.analysis.matrix import Matrix
from orchestrator.analysis.result import Measurement
from orchestrator.analysis.unpaired import spread
from orchestrator.reports.formatting import display_unit
from orchestrator.reports.html import drawing, lines
from orchestrator.reports.html.drawing import Look
from orchestrator.reports.matrix_table import row_titles

_MOST_PANELS = 4
_WIDEST_SPREAD = 0.9
_Points = list[tuple[int, Measurement]]


def draw_values(matrix: Matrix, looks: Mapping[str, Look]) -> Markup | None:
    """None where there is too little for a plot to help, or too much for it to be read."""
    by_panel: dict[tuple[str, str], _Points] = {}
    for y, row in enumerate(matrix.rows):
        for test in row.tests:
            for own in (own for own in test.by_arm.values() if own.status == "ok"):
                by_panel.setdefault((test.kind, own.unit), []).append((y, own))
    most = max(map(len, by_panel.values()), default=0)
    if most < 2 or len(by_panel) > _MOST_PANELS or len(matrix.rows) > lines.MOST_LINES:
        return None
    panels = sorted(by_panel.items(), key=lambda item: item[0])
    # Each arm keeps a height of its own within a line, so that equal values do not hide each other.
    count = len(matrix.arms)
    offsets = {arm: 0.8 * ((index + 0.5) / count - 0.5) for index, arm in enumerate(matrix.arms)}
    headings = [kind for (kind, _), _ in panels]
    height = min(0.14 + 0.04 * count, 0.5)
    figure, all_axes = lines.side_by_side(row_titles(matrix), headings, height)
    for axes, (_, points) in zip(all_axes, panels, strict=True):
        _plot(axes, [(y + offsets[row.arm], row) for y, row in points], looks)
    return drawing.as_svg(figure)


def _plot(
    axes: Axes, points: Sequence[tuple[float, Measurement]], looks: Mapping[str, Look]
) -> None:
    first = points[0][1]
    unit, factor = display_unit(first.unit, (row for _, row in points))
    ends: list[float] = []
    for arm in dict.fromkeys(row.arm for _, row in points):
        own = [(y, row) for y, row in points if row.arm == arm]
        ys = [y for y, _ in own]
        values = [(row.value or 0) * factor for _, row in own]
        shares = [min(spread(row) or 0, _WIDEST_SPREAD) for _, row in own]
        lows, highs = (
            [value * (1 + sign * share) for value, share in zip(values, shares, strict=True)]
            for sign in (-1, 1)
        )
        look = looks[arm]
        axes.hlines(ys, lows, highs, color=look.colour, linewidth=1.2)
        axes.plot(values, ys, look.marker, color=look.colour, markersize=4.5)
        ends += [*lows, *highs]
    lines.set_range(axes, min(ends), max(ends))
    axes.set_xlabel(f"{unit}, {first.better} is better")
