"""Each arm's speed against its memory, and against its divergence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.reports.formatting import joined, scaled_unit
from orchestrator.reports.html import drawing
from orchestrator.reports.html.forest import band
from orchestrator.reports.html.parts import Caption, Part, Section, Tile, Tiles, table
from orchestrator.reports.html.scale import Scale
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.menu_table import TITLE, menu_grid, subtitle
from orchestrator.reports.menus import Menu, Option, menus
from orchestrator.reports.sheet import Heading

PLACE = 9
_MOST_MENUS = 4
_MOST_TESTS = 4
_ROOM_FOR_ZERO = 0.3
_CAPTION = Caption(
    "A marker is an arm, and its line is the interval of its speed. Up and to the left is better."
)


class _Axis(NamedTuple):
    noun: str
    title: str
    points: Sequence[tuple[Option, float]]


def section(subject: Subject) -> Section | None:
    found = menus(subject.result)
    parts = [part for menu in found[:_MOST_MENUS] for part in _parts(subject, menu)]
    if rest := found[_MOST_MENUS:]:
        parts.append(Caption(f"Left out: {len(rest):,} more. `report --only` chooses among them."))
    return Section("memory-and-quality", TITLE, parts) if parts else None


def _parts(subject: Subject, menu: Menu) -> Iterator[Part]:
    grid = menu_grid(menu)
    yield from [Heading(subtitle(menu))] * bool(subtitle(menu))
    yield table(grid)
    yield from (Caption(remark.text) for remark in grid.legend)
    tests = list(enumerate(menu.tests[:_MOST_TESTS]))
    axes = [axis for axis in _axes(menu) if len(axis.points) > 1]
    if tiles := [_tile(subject, axis, *test) for test in tests for axis in axes]:
        yield from (subject.legend(each.first.arm for each in menu.options), Tiles(tiles), _CAPTION)


def _axes(menu: Menu) -> Iterator[_Axis]:
    unit, factor = scaled_unit("B", filter(None, (each.memory for each in menu.options)))
    sizes = [(each, each.memory * factor) for each in menu.options if each.memory]
    yield _Axis(menu.memory_noun, f"{menu.memory_noun}, {unit}", sizes)
    divergences = [(each, each.divergence) for each in menu.options if each.divergence is not None]
    if any(value for _, value in divergences):
        yield _Axis("divergence", "KL divergence", divergences)


def _tile(subject: Subject, axis: _Axis, place: int, test: str) -> Tile:
    rows = [option.rows[place].measurement for option, _ in axis.points]
    scale = Scale.around(x for _, x in axis.points if x)
    ticks = scale.ticks(4)
    # A logarithmic axis has no 0, so that is drawn a step to the left.
    zero = scale.low / (scale.high / scale.low) ** _ROOM_FOR_ZERO
    if not all(x for _, x in axis.points):
        scale, ticks = Scale(Scale.around([zero, scale.high]).low, scale.high), {zero: "0"} | ticks
    with drawing.chart(axis.title, f"{rows[0].unit}, higher is better") as chart:
        for (_, x), row in zip(axis.points, rows, strict=True):
            look, (low, value, high) = subject.looks[row.arm], band(row)
            chart.axes.plot([x or zero] * 2, [low, high], color=look.colour, linewidth=1)
            chart.axes.plot(x or zero, value, look.marker, color=look.colour, markersize=7)
        chart.axes.set(xscale="log", xlim=scale)
        drawing.mark(chart.axes.xaxis, ticks)
        chart.log_y(Scale.around_spans(map(band, rows)))
        return Tile(joined(f"Speed against {axis.noun}", test), chart.svg())
