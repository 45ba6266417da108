"""Plots that have a labelled line for each row, on a logarithmic axis."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import blended_transform_factory

from orchestrator.reports.html import drawing
from orchestrator.reports.html.drawing import WIDTH

MOST_LINES = 120
LONGEST_LABEL = 60
AXIS_HEIGHT = 0.5
_HEADING_HEIGHT = 0.62
_HEADING_CHARACTER = 0.078
_GAP = 0.2


def add_panel(figure: Figure, left: float, width: float, top: float, line_count: int) -> Axes:
    """Distances are in inches."""
    height = figure.get_figheight()
    box = left / WIDTH, AXIS_HEIGHT / height, width / WIDTH, 1 - (AXIS_HEIGHT + top) / height
    axes = figure.add_axes(box, xscale="log", yticks=[], ylim=(line_count - 0.5, -0.5))
    axes.grid(axis="x")
    return axes


def side_by_side(
    names: Sequence[str], headings: Sequence[str], line_height: float = 0.19
) -> tuple[Figure, list[Axes]]:
    """A panel per heading, all with a striped line per name."""
    labels = drawing.shortened(names, LONGEST_LABEL)
    left = drawing.text_width(labels)
    width = (WIDTH - left) / len(headings) - _GAP
    figure = Figure(figsize=(WIDTH, len(names) * line_height + AXIS_HEIGHT + _HEADING_HEIGHT))
    panels = []
    longest = int((width + _GAP) / _HEADING_CHARACTER)
    for index, heading in enumerate(drawing.shortened(headings, 2 * longest - 1)):
        axes = add_panel(figure, left + index * (width + _GAP), width, _HEADING_HEIGHT, len(names))
        axes.tick_params(labeltop=True, labelsize=8)
        axes.set_title(drawing.two_lines(heading, longest), weight="bold", size=8.5, y=1, pad=20)
        across = axes.get_yaxis_transform()
        stripes = range(0, len(names), 2)
        axes.hlines(
            stripes, 0, 1, transform=across, color="#f5f7fa", linewidth=72 * line_height, zorder=0
        )
        panels.append(axes)
    for y, label in enumerate(labels):
        write(panels[0], left - 0.1, y, label, ha="right")
    return figure, panels


def set_range(axes: Axes, low: float, high: float, suffix: str = "") -> None:
    padding = max((high / low) ** 0.07, 1.002)
    limits = low / padding, high * padding
    axes.set_xlim(*limits)
    inches = axes.get_position().width * WIDTH
    drawing.mark_log_axis(axes.xaxis, *limits, most=max(2, round(inches * 1.5)), suffix=suffix)


def write(axes: Axes, inches: float, y: int, text: str, **style: str | float) -> None:
    """At this distance from the figure's left edge, level with a line of the plot."""
    place = blended_transform_factory(axes.figure.dpi_scale_trans, axes.transData)
    axes.text(inches, y, text, style, transform=place, va="center")
