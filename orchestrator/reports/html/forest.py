"""The forest plot: each speedup with its interval, against the margin."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from orchestrator.analysis.result import Comparison, Result
from orchestrator.reports import formatting
from orchestrator.reports.html import drawing, lines
from orchestrator.reports.html.drawing import FAILURE, FAINT, INK, WIDTH, Look
from orchestrator.vocabulary import case_key

_MOST_LABELLED_ROWS = 30
_MOST_PANELS = 8
_WIDEST_INTERVAL = 3
_MARGIN_COLOUR = "#d9e1ec"
_DECIDED = ("faster", "slower", "same")


@dataclass(frozen=True)
class Forest:
    svg: Markup
    left_out: int
    """How many comparisons it has no room for."""
    has_panels: bool


def draw_forest(result: Result, looks: Mapping[str, Look]) -> Forest | None:
    rows = result.comparisons
    if not any(row.speedup for row in rows):
        return None
    shared = formatting.shared_params(row.case for row in rows)
    titles = {case_key(row.case): formatting.case_title(row.case, shared) for row in rows}
    arms = list(dict.fromkeys(row.arm for row in rows))
    if len(rows) <= _MOST_LABELLED_ROWS or len(arms) == 1 or len(titles) == 1:
        shown = _largest(rows)
        figure = _one_list(shown, titles, looks, result.margin or 0)
    else:
        figure, shown = _panel_per_arm(rows, arms[:_MOST_PANELS], titles, looks, result.margin or 0)
    return Forest(drawing.as_svg(figure), len(rows) - len(shown), len(figure.axes) > 1)


def _effect(row: Comparison) -> float:
    return abs(math.log(row.speedup)) if row.speedup else 0.0


def _largest(rows: Sequence[Comparison]) -> list[Comparison]:
    kept = sorted(range(len(rows)), key=lambda index: -_effect(rows[index]))[: lines.MOST_LINES]
    return [rows[index] for index in sorted(kept)]


def _one_list(
    rows: Sequence[Comparison], titles: Mapping[str, str], looks: Mapping[str, Look], margin: float
) -> Figure:
    names_arms = len({row.arm for row in rows}) > 1 or len(titles) == 1
    has_headings = names_arms and len(titles) > 1
    entries: list[tuple[str, Comparison | None]] = []
    heading = None
    for row in rows:
        title = titles[case_key(row.case)]
        if has_headings and title != heading:
            entries.append((heading := title, None))
        name = looks[row.arm].name if names_arms else title
        entries.append((" · ".join(filter(None, (name, row.stage))), row))
    labels = drawing.shortened([label for label, _ in entries], lines.LONGEST_LABEL)
    left, right = drawing.text_width(labels) * (1.12 if has_headings else 1), 2.9
    height = len(entries) * (0.36 if len(entries) < 6 else 0.24) + lines.AXIS_HEIGHT + 0.05
    figure = Figure(figsize=(WIDTH, height))
    axes = lines.add_panel(figure, left, WIDTH - left - right, 0.05, len(entries))
    axes.set_xlabel("speedup over the baseline; further right is better")
    _plot(axes, [(y, row) for y, (_, row) in enumerate(entries) if row], looks, margin, size=42)
    for y, (label, (_, own)) in enumerate(zip(labels, entries, strict=True)):
        if own is None:
            lines.write(axes, 0.02, y, label, weight="bold")
            continue
        lines.write(axes, left - 0.12, y, label, ha="right")
        lines.write(axes, WIDTH - 2.2, y, formatting.speedup(own), ha="right", weight="bold")
        lines.write(axes, WIDTH - 2.05, y, formatting.speedup_interval(own), color=FAINT)
        lines.write(axes, WIDTH - 0.85, y, own.verdict)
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
    kept = [(case_key(row.case), row.stage) for row in _largest(list(largest.values()))]
    ys = {line: y for y, line in enumerate(kept)}
    shown = [row for row in rows if row.arm in arms and (case_key(row.case), row.stage) in ys]
    names = [" · ".join(filter(None, (titles[case], stage))) for case, stage in kept]
    figure, panels = lines.side_by_side(names, [looks[arm].name for arm in arms])
    for arm, axes in zip(arms, panels, strict=True):
        own = [(ys[case_key(row.case), row.stage], row) for row in shown if row.arm == arm]
        _plot(axes, own, looks, margin, size=14)
    return figure, shown


def _frame(axes: Axes, rows: Sequence[Comparison], margin: float) -> None:
    """A very wide interval runs off the edge, rather than squeeze all the others."""
    near = 1 + max(2 * margin, 0.01)
    ends = [1 / near, near]
    for row in rows:
        if row.speedup:
            reach = min(row.high / row.speedup, _WIDEST_INTERVAL) if row.high else 1
            ends += [row.speedup / reach, row.speedup * reach]
    lines.set_range(axes, min(ends), max(ends), suffix="×")
    axes.axvspan(1 / (1 + margin), 1 + margin, color=_MARGIN_COLOUR, linewidth=0, gid="margin")
    axes.axvline(1, color=INK, linewidth=0.8)


def _plot(
    axes: Axes,
    rows: Sequence[tuple[int, Comparison]],
    looks: Mapping[str, Look],
    margin: float,
    size: int,
) -> None:
    _frame(axes, [row for _, row in rows], margin)
    for arm in dict.fromkeys(row.arm for _, row in rows):
        look = looks[arm]
        own = [(y, row) for y, row in rows if row.arm == arm and row.speedup]
        ys = [y for y, _ in own]
        bounded = [(y, row.low, row.high) for y, row in own if row.low and row.high]
        if bounded:
            axes.hlines(*zip(*bounded, strict=True), color=look.colour, linewidth=1.8)
        if unbounded := [y for y, row in own if row.blocks and not row.low]:
            axes.hlines(unbounded, *axes.get_xlim(), color=look.colour, linewidth=1, linestyle=":")
        axes.scatter(
            [row.speedup or 1 for _, row in own],
            ys,
            s=size,
            marker=look.marker,
            edgecolors=look.colour,
            facecolors=[look.colour if row.verdict in _DECIDED else "white" for _, row in own],
            zorder=3,
        )
    for y in (y for y, row in rows if row.verdict == "failed"):
        place = axes.get_yaxis_transform()
        axes.text(0.02, y, "failed", transform=place, va="center", size=8, color=FAILURE)
