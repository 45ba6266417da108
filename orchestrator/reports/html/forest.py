"""The forest plot: each speedup with its interval, against the margin."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import blended_transform_factory

from orchestrator.analysis.result import Comparison, Result
from orchestrator.reports import formatting
from orchestrator.reports.html import drawing
from orchestrator.reports.html.drawing import FAINT, INK, WIDTH, Look
from orchestrator.vocabulary import case_key

_MOST_LABELLED_ROWS = 30
_MOST_ROWS = 120
_MOST_PANELS = 8
_LONGEST_LABEL = 60
_AXIS_HEIGHT = 0.5
_WIDEST_INTERVAL = math.log(3)
_MARGIN_COLOUR = "#dfe6ef"
_DECIDED = ("faster", "slower", "same")


@dataclass(frozen=True)
class Forest:
    svg: Markup
    left_out: int
    """How many comparisons it has no room for."""


def draw_forest(result: Result, looks: Mapping[str, Look]) -> Forest | None:
    rows = result.comparisons
    if not any(row.speedup for row in rows):
        return None
    shared = formatting.shared_params(row.case for row in rows)
    titles = {case_key(row.case): formatting.case_title(row.case, shared) for row in rows}
    arms = list(dict.fromkeys(row.arm for row in rows))
    if len(rows) <= _MOST_LABELLED_ROWS or len(arms) == 1 or len(titles) == 1:
        shown = _largest(rows, _MOST_ROWS)
        figure = _one_list(shown, titles, looks, result.margin or 0)
    else:
        figure, shown = _panel_per_arm(rows, arms[:_MOST_PANELS], titles, looks, result.margin or 0)
    return Forest(drawing.as_svg(figure), len(rows) - len(shown))


def _effect(row: Comparison) -> float:
    return abs(math.log(row.speedup)) if row.speedup else 0.0


def _largest(rows: Sequence[Comparison], most: int) -> list[Comparison]:
    kept = sorted(range(len(rows)), key=lambda index: -_effect(rows[index]))[:most]
    return [rows[index] for index in sorted(kept)]


def _one_list(
    rows: Sequence[Comparison], titles: Mapping[str, str], looks: Mapping[str, Look], margin: float
) -> Figure:
    names_arms = len({row.arm for row in rows}) > 1 or len(titles) == 1
    has_headings = names_arms and len(titles) > 1
    lines: list[tuple[str, Comparison | None]] = []
    heading = None
    for row in rows:
        title = titles[case_key(row.case)]
        if has_headings and title != heading:
            lines.append((heading := title, None))
        name = looks[row.arm].name if names_arms else title
        lines.append((" · ".join(filter(None, (name, row.stage))), row))
    labels = drawing.shortened([label for label, _ in lines], _LONGEST_LABEL)
    left, right = drawing.text_width(labels) * (1.12 if has_headings else 1), 2.9
    height = len(lines) * (0.36 if len(lines) < 6 else 0.24) + _AXIS_HEIGHT + 0.05
    figure = Figure(figsize=(WIDTH, height))
    axes = _panel(figure, left, WIDTH - left - right, 0.05, len(lines))
    _frame(axes, _limits(rows, margin), margin, ticks=9)
    axes.set_xlabel("← slower      speedup over the baseline      faster →")
    _plot(axes, [(y, row) for y, (_, row) in enumerate(lines) if row], looks, size=42)
    for y, (label, (_, own)) in enumerate(zip(labels, lines, strict=True)):
        if own is None:
            _write(axes, 0.02, y, label, weight="bold")
            continue
        _write(axes, left - 0.12, y, label, ha="right")
        _write(axes, WIDTH - 2.2, y, formatting.speedup(own), ha="right", weight="bold")
        _write(axes, WIDTH - 2.05, y, formatting.speedup_interval(own), color=FAINT)
        _write(axes, WIDTH - 0.85, y, own.verdict)
    return figure


def _panel_per_arm(
    rows: Sequence[Comparison],
    arms: Sequence[str],
    titles: Mapping[str, str],
    looks: Mapping[str, Look],
    margin: float,
) -> tuple[Figure, list[Comparison]]:
    largest: dict[tuple[str, str | None], Comparison] = {}
    for row in (row for row in rows if row.arm in arms):
        line = case_key(row.case), row.stage
        largest[line] = max(largest.get(line, row), row, key=_effect)
    lines = [(case_key(r.case), r.stage) for r in _largest(list(largest.values()), _MOST_ROWS)]
    ys = {line: y for y, line in enumerate(lines)}
    shown = [row for row in rows if row.arm in arms and (case_key(row.case), row.stage) in ys]
    names = [" · ".join(filter(None, (titles[case], stage))) for case, stage in lines]
    labels = drawing.shortened(names, _LONGEST_LABEL)
    left, gap, top = drawing.text_width(labels), 0.14, 0.55
    width = (WIDTH - left) / len(arms) - gap
    figure = Figure(figsize=(WIDTH, len(lines) * 0.18 + _AXIS_HEIGHT + top))
    headings = drawing.shortened([looks[arm].name for arm in arms], int(width / 0.075))
    limits = _limits(shown, margin)
    for index, (arm, heading) in enumerate(zip(arms, headings, strict=True)):
        axes = _panel(figure, left + index * (width + gap), width, top, len(lines))
        _frame(axes, limits, margin, ticks=max(3, int(width * 2)))
        axes.tick_params(labeltop=True, labelsize=8)
        axes.set_title(heading, color=looks[arm].colour, weight="bold", size=9, y=1, pad=20)
        stripes = range(0, len(lines), 2)
        axes.hlines(stripes, *limits, color="#f5f7fa", linewidth=13, zorder=0)
        own = [(ys[case_key(row.case), row.stage], row) for row in shown if row.arm == arm]
        _plot(axes, own, looks, size=16)
    for y, label in enumerate(labels):
        _write(axes, left - 0.1, y, label, ha="right", size=8.5)
    return figure, shown


def _panel(figure: Figure, left: float, width: float, top: float, line_count: int) -> Axes:
    height = figure.get_figheight()
    box = left / WIDTH, _AXIS_HEIGHT / height, width / WIDTH, 1 - (_AXIS_HEIGHT + top) / height
    return figure.add_axes(box, xscale="log", yticks=[], ylim=(line_count - 0.5, -0.5))


def _limits(rows: Sequence[Comparison], margin: float) -> tuple[float, float]:
    """A very wide interval runs off the edge, rather than squeeze all the others."""
    logs = [-math.log1p(max(2 * margin, 0.01)), math.log1p(max(2 * margin, 0.01))]
    for row in rows:
        if row.speedup:
            reach = min(math.log(row.high / row.speedup), _WIDEST_INTERVAL) if row.high else 0
            logs += [math.log(row.speedup) - reach, math.log(row.speedup) + reach]
    padding = (max(logs) - min(logs)) * 0.06
    return math.exp(min(logs) - padding), math.exp(max(logs) + padding)


def _frame(axes: Axes, limits: tuple[float, float], margin: float, ticks: int) -> None:
    axes.set_xlim(*limits)
    drawing.mark_log_axis(axes.xaxis, *limits, most=ticks, suffix="×")
    axes.grid(axis="x")
    axes.axvspan(1 / (1 + margin), 1 + margin, color=_MARGIN_COLOUR, linewidth=0, gid="margin")
    axes.axvline(1, color=INK, linewidth=0.8)


def _plot(
    axes: Axes, rows: Sequence[tuple[int, Comparison]], looks: Mapping[str, Look], size: int
) -> None:
    left, right = axes.get_xlim()
    for arm in dict.fromkeys(row.arm for _, row in rows):
        look = looks[arm]
        own = [(y, row) for y, row in rows if row.arm == arm and row.speedup]
        ys = [y for y, _ in own]
        bounded = [(y, row.low, row.high) for y, row in own if row.low and row.high]
        if bounded:
            axes.hlines(*zip(*bounded, strict=True), color=look.colour, linewidth=1.8)
        axes.scatter(
            [row.speedup or 1 for _, row in own],
            ys,
            s=size,
            marker=look.marker,
            edgecolors=look.colour,
            facecolors=[look.colour if row.verdict in _DECIDED else "white" for _, row in own],
            zorder=3,
        )
    if failed := [y for y, row in rows if row.verdict == "failed"]:
        edge = left * (right / left) ** 0.04
        axes.scatter([edge] * len(failed), failed, s=size, marker="x", color="#b3261e", zorder=3)


def _write(axes: Axes, inches: float, y: int, text: str, **style: str | float) -> None:
    """At this distance from the figure's left edge, level with a line of the plot."""
    place = blended_transform_factory(axes.figure.dpi_scale_trans, axes.transData)
    axes.text(inches, y, text, style, transform=place, va="center")
