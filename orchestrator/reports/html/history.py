"""The page of `history`: the change points, and a chart for each series."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from markupsafe import Markup

from orchestrator.analysis.result import Result
from orchestrator.history.result import ChangePoint, History, Series
from orchestrator.reports import history as told
from orchestrator.reports.formatting import scaled_unit, share_text
from orchestrator.reports.html.drawing import FAILURE, FAINT, PAPER, chart, mark
from orchestrator.reports.html.looks import PALETTE
from orchestrator.reports.html.page import fill_page
from orchestrator.reports.html.parts import (
    MOST_ROWS,
    Caption,
    Fold,
    Part,
    Section,
    Tile,
    Tiles,
    parts_of,
    table,
)
from orchestrator.reports.html.scale import Scale
from orchestrator.vocabulary import counted

_MOST_CHARTS = 40
_SENTENCES_ON_TOP = 3
_MOST_TICKS = 4
_LEAST_RANGE = 1.03
_LINE = PALETTE[1]
_HOW_TO_READ = (
    "Filled points joined by a line are chained from paired ratios, and the faint points behind "
    "them are the values as measured. Hollow points are unpaired. An upright line marks a change "
    "point, a band where else it may lie, and × a failure."
)


def history_page(history: History) -> str:
    changes = told.largest_first(history)
    pairs = zip(history.series, told.changes_by_series(history), strict=True)
    drawn = sorted(
        (pair for pair in pairs if len(pair[0].points) > 1), key=lambda pair: not pair[1]
    )
    tiles = [Tile(_title(s, history), _chart(s, own)) for s, own in drawn[:_MOST_CHARTS]]
    charts: list[Part] = [Tiles(tiles), Caption(_HOW_TO_READ)] if tiles else []
    if rest := drawn[_MOST_CHARTS:]:
        charts.append(Caption(f"Left out: {len(rest):,} more series. `--only` chooses among them."))
    points = [
        Fold(_title(s, history), [table(told.points_grid(s, own, MOST_ROWS // 2))], len(drawn) == 1)
        for s, own in drawn[:_MOST_CHARTS]
    ]
    sections = [
        Section("charts", "Charts", charts),
        Section("changes", "Change points", list(_changes(changes, history))),
        Section("series", "Series", [table(told.overview(history))]),
        Section("points", "Points", points),
    ]
    runs = {run for series in history.series for point in series.points for run in point.runs}
    machines = {series.machine for series in history.series}
    sweeps = ", ".join(dict.fromkeys(series.sweep for series in history.series))
    return fill_page(
        Result(name=f"History of {sweeps}", measurements=[], notes=history.notes),
        [section for section in sections if section.parts],
        answer=[
            told.headline(history),
            *(told.sentence(change, history) for change in changes[:_SENTENCES_ON_TOP]),
        ],
        counts=[],
        facts=[
            counted(len(runs), "run"),
            counted(len(machines), "machine"),
            f"{share_text(history.alpha)} chance of any false change point",
        ],
        is_finished=True,
    )


def _title(series: Series, history: History) -> str:
    return told.name_of(series, history, in_full=True)


def _changes(changes: Sequence[ChangePoint], history: History) -> Iterator[Part]:
    for change in changes[:MOST_ROWS] if len(changes) > _SENTENCES_ON_TOP else ():
        yield Caption(told.sentence(change, history).replace("`", "'"))
    yield from parts_of(told.bisections(changes[:MOST_ROWS], history))


def _chart(series: Series, changes: Sequence[ChangePoint]) -> Markup:
    points = series.points
    values = [value for point in points for value in (point.value, point.chained) if value] or [1]
    unit, factor = scaled_unit(series.unit, [max(values)])
    ends = (min(values), max(values), min(values) * _LEAST_RANGE, max(values) / _LEAST_RANGE)
    scale = Scale.around(value * factor for value in ends)
    x_title = "commits" if series.over == "commits" else "runs, in order of time"
    size = 4.5 if len(points) < 60 else 2.5
    with chart(x_title, f"{unit or series.metric}; {series.better} is better") as drawing:
        axes = drawing.axes

        def dots(own: dict[int, float], **look: Any) -> None:
            heights = [value * factor for value in own.values()]
            look = {"ls": "", "marker": "o", "ms": size, **look}
            axes.plot(list(own), heights, **look)

        for change in changes:
            colour = FAILURE if change.speedup < 1 else _LINE
            axes.axvline(sum(change.points) / 2, color=colour, lw=1.2)
            if change.plausible != change.points or change.points[1] > change.points[0] + 1:
                axes.axvspan(*change.plausible, color=colour, alpha=0.12, lw=0)
        measured = {index: point.value for index, point in enumerate(points) if point.value}
        chained = {index: point.chained for index, point in enumerate(points) if point.chained}
        dots({i: measured[i] for i in chained}, color=FAINT, alpha=0.35, ms=size * 0.7, mew=0)
        dots({i: value for i, value in measured.items() if i not in chained}, mec=_LINE, mfc=PAPER)
        starts = [index for index in chained if not points[index].paired]
        for start, end in pairwise([*starts, len(points)]):
            own = {index: value for index, value in chained.items() if start <= index < end}
            dots(own, color=_LINE, ls="-", lw=1.2)
        failed = (index for index in range(len(points)) if index not in measured)
        dots(dict.fromkeys(failed, scale.low / factor), marker="x", color=FAILURE, clip_on=False)
        drawing.log_y(scale)
        axes.set_xlim(-0.06 * len(points), 1.06 * len(points) - 1)
        mark(axes.xaxis, _ticks(series, changes))
        return drawing.svg()


def _ticks(series: Series, changes: Sequence[ChangePoint]) -> dict[float, str]:
    """At the change points first, and at others where there is room."""
    count = len(series.points)
    evenly = (round(step * (count - 1) / _MOST_TICKS) for step in (0, 4, 2, 1, 3))
    chosen: list[int] = []
    for index in (*(change.points[1] for change in changes), *evenly):
        if all(abs(index - other) > count / (_MOST_TICKS + 0.5) for other in chosen):
            chosen.append(index)
    days = {point.time.astimezone().date() for point in series.points}
    part = 0 if len(days) > 1 else -1  # the date, or the time of day
    return {index: told.spot(series.points[index], series).split()[part] for index in chosen}
