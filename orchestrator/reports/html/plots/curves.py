"""Each arm's value along a numeric key of the cases, with marks where the best arm changes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from orchestrator.analysis.matrix import rank
from orchestrator.analysis.result import Measurement
from orchestrator.llama_output.names import name_of_test, parse_test
from orchestrator.reports.formatting import joined
from orchestrator.reports.html import drawing
from orchestrator.reports.html.forest import band
from orchestrator.reports.html.looks import Look, set_apart
from orchestrator.reports.html.parts import Caption, Legend, Section, Tile, Tiles
from orchestrator.reports.html.scale import Scale
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.wording import listed
from orchestrator.vocabulary import Params, case_key, counted

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

PLACE = 20
_MOST_CHARTS = 8
_MOST_ARMS = 8
_CHARACTERS_ACROSS = 44
_BANDS = "A band is a value's interval, or the standard deviation that its file states."


@dataclass
class _Family:
    """Cases that differ in one number alone."""

    key: str
    others: Params
    metric: str
    points: dict[float, dict[str, Measurement]] = field(default_factory=dict)
    """By that number, then by arm."""

    @property
    def rows(self) -> list[Measurement]:
        return [row for by_arm in self.points.values() for row in by_arm.values()]

    @cached_property
    def arms(self) -> set[str]:
        return {row.arm for row in self.rows}


class _Reign(NamedTuple):
    """A stretch over which these arms are all in every best set."""

    first: float
    last: float
    arms: list[str]


class Curves:
    """The families that tell the most, and the arms that are drawn in them."""

    def __init__(self, subject: Subject, looks: Mapping[str, Look], *, marks_best: bool) -> None:
        self._subject = subject
        families = [
            (family, _reigns(subject, family) if marks_best else [])
            for family in _families(subject)
        ]
        dullness = [(len(reigns) < 2, len(family.arms) < 2) for family, reigns in families]
        telling = sorted(range(len(families)), key=dullness.__getitem__)
        self.shown = [families[index] for index in sorted(telling[:_MOST_CHARTS])]
        self.arms = _drawn_arms(self.shown, looks)
        if marks_best:  # otherwise an arm's two sides share a colour on purpose
            self.arms = set_apart(self.arms, [family.arms for family, _ in self.shown])
        self.caption = _BANDS
        if any(len(reigns) > 1 for _, reigns in self.shown):
            self.caption += " A dashed line marks where the best arm changes."
        all_arms = {arm for family, _ in self.shown for arm in family.arms}
        rest = {"chart": len(families) - len(self.shown), "arm": len(all_arms) - len(self.arms)}
        if more := [counted(count, f"more {noun}") for noun, count in rest.items() if count]:
            self.caption += f" Left out: {listed(more)}."

    def draw(self, index: int, canvas: "SubFigure | None" = None) -> tuple[str, drawing.Chart, str]:
        """Its title, the chart, and who is best. Call it in `drawing.style()`."""
        return _draw(self._subject, *self.shown[index], self.arms, canvas)


def section(subject: Subject) -> Section | None:
    return curves(subject, subject.looks, marks_best=True)


def curves(subject: Subject, looks: Mapping[str, Look], *, marks_best: bool) -> Section | None:
    own = Curves(subject, looks, marks_best=marks_best)
    if not own.shown:
        return None
    with drawing.style():
        drawn = map(own.draw, range(len(own.shown)))
        tiles = [Tile(title, chart.svg(), remark) for title, chart, remark in drawn]
    parts = Caption(own.caption), Legend(list(own.arms.values())), Tiles(tiles)
    return Section("curves", "Curves", parts)


def _numbers(case: Params) -> Iterator[tuple[str, float, Params]]:
    """Each number of a case, with its name and the rest of the case."""
    for key, value in case.items():
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
            yield key, value, {k: v for k, v in case.items() if k != key}
    if lengths := parse_test(str(case.get("test", ""))):
        prompt, generated, depth = lengths
        name = name_of_test(*lengths)
        yield "depth", depth, case | {"test": name_of_test(prompt, generated, 0)}
        if prompt:
            yield "prompt tokens", prompt, case | {"test": name.replace(f"pp{prompt}", "pp")}
        if generated:
            yield (
                "generated tokens",
                generated,
                case | {"test": name.replace(f"tg{generated}", "tg")},
            )


def _families(subject: Subject) -> list[_Family]:
    """Two points make a curve only where nothing has three."""
    found: dict[tuple[str, str, str], _Family] = {}
    for row in subject.result.measurements:
        for key, number, others in _numbers(row.case) if row.value and not row.stage else ():
            identity = row.metric, key, case_key(others)
            family = found.setdefault(identity, _Family(key, others, row.metric))
            family.points.setdefault(number, {})[row.arm] = row
    fewest = 3 if any(len(family.points) > 2 for family in found.values()) else 2
    order = list(dict.fromkeys(identity[:2] for identity in found))
    long_enough = [family for family in found.values() if len(family.points) >= fewest]
    return sorted(long_enough, key=lambda family: order.index((family.metric, family.key)))


def _reigns(subject: Subject, family: _Family) -> list[_Reign]:
    """Tied arms may swap places by chance, so a reign lasts until its last arm is beaten."""
    reigns: list[_Reign] = []
    points = sorted(family.points.items())
    last = {arm: number for number, by_arm in points for arm in by_arm}
    for number, by_arm in points:
        case = next(iter(by_arm.values())).case
        best = subject.best_set(case, family.metric)
        # An arm that was not run at a number between its others is not beaten there.
        reigning = reigns[-1].arms if reigns else ()
        tried = subject.arms_tried[case_key(case)]
        if any(arm not in tried and number < last.get(arm, number) for arm in reigning):
            continue
        if reigns and (still := [arm for arm in reigns[-1].arms if arm in best]):
            reigns[-1] = _Reign(reigns[-1].first, number, still)
        elif best:
            reigns.append(_Reign(number, number, list(best)))
    return reigns


def _drawn_arms(
    shown: Sequence[tuple[_Family, list[_Reign]]], looks: Mapping[str, Look]
) -> dict[str, Look]:
    """Of too many in a chart: those that are best somewhere, then those that come nearest."""
    places: dict[str, list[int]] = {}
    for by_arm in (by_arm for family, _ in shown for by_arm in family.points.values()):
        for place, row in enumerate(sorted(by_arm.values(), key=rank)):
            places.setdefault(row.arm, []).append(place)
    leaders = [reign.arms[0] for _, reigns in shown for reign in reigns]
    others = sorted(places, key=lambda arm: fmean(places[arm]))
    kept: set[str] = set()
    for arm in leaders + others:
        if all(len(kept & family.arms) < _MOST_ARMS for family, _ in shown if arm in family.arms):
            kept.add(arm)
    return {arm: look for arm, look in looks.items() if arm in kept}


def _draw(
    subject: Subject,
    family: _Family,
    reigns: Sequence[_Reign],
    looks: Mapping[str, Look],
    canvas: "SubFigure | None",
) -> tuple[str, drawing.Chart, str]:
    rows = [row for row in family.rows if row.arm in looks] or family.rows
    unit, factor = drawing.axis_unit(rows)
    places = _places(sorted(family.points))
    chart = drawing.Chart(
        family.key, f"{unit or family.metric}, {rows[0].better} is better", canvas
    )
    for arm, look in looks.items():
        if own := [
            (x, family.points[n][arm]) for n, x in places.items() if arm in family.points[n]
        ]:
            _draw_arm(chart, own, look, factor)
    for earlier, later in pairwise(reigns):
        between = (places[earlier.last] + places[later.first]) / 2
        chart.axes.axvline(between, color=drawing.INK, linewidth=0.8, linestyle=(0, (4, 3)))
    chart.axes.set_xlim(-0.05, 1.05)
    drawing.mark(chart.axes.xaxis, _ticks(places))
    chart.log_y(Scale.around_spans(band(row, factor) for row in rows))
    title = joined(
        f"By {family.key}", subject.case_title(family.others), subject.metric_title(family.metric)
    )
    return title, chart, _who_is_best(subject, reigns) * (len(family.arms) > 1)


def _draw_arm(
    chart: drawing.Chart, points: Sequence[tuple[float, Measurement]], look: Look, factor: float
) -> None:
    xs = [x for x, _ in points]
    lows, values, highs = zip(*(band(row, factor) for _, row in points), strict=True)
    chart.axes.fill_between(xs, lows, highs, color=look.colour, alpha=0.18, linewidth=0)
    style = ":" if look.is_earlier else f"{look.marker}-"
    chart.axes.plot(xs, values, style, color=look.colour, linewidth=1.3, markersize=4)


def _places(numbers: Sequence[float]) -> dict[float, float]:
    """From 0 to 1. Uneven steps get a logarithmic axis, with zero a step to the left."""
    xs = list(numbers)
    positive = [number for number in numbers if number > 0]
    is_even = len({round(b - a, 9) for a, b in pairwise(numbers)}) == 1
    if numbers[0] >= 0 and not is_even:
        xs = [math.log(number) for number in positive]
        xs = [xs[0] - (xs[-1] - xs[0]) / (len(xs) - 1)] * (numbers[0] == 0) + xs
    return {n: (x - xs[0]) / (xs[-1] - xs[0]) for n, x in zip(numbers, xs, strict=True)}


def _ticks(places: Mapping[float, float]) -> dict[float, str]:
    """At both ends, and at the cases between as far as their numbers fit."""
    first, *between, last = places
    ticks: dict[float, str] = {}
    for number in (first, last, *between):
        x, text = places[number], f"{number:.10g}"
        if all(
            abs(x - at) * _CHARACTERS_ACROSS > (len(text) + len(other)) / 2 + 1
            for at, other in ticks.items()
        ):
            ticks[x] = text
    return dict(sorted(ticks.items()))


def _who_is_best(subject: Subject, reigns: Sequence[_Reign]) -> str:
    def told(reign: _Reign) -> str:
        names = [subject.looks[arm].name for arm in reign.arms]
        who = f"{', '.join(names)} (tied)" if len(names) > 1 else names[0]
        if len(reigns) == 1:
            return f"{who} throughout"
        if reign.first == reign.last:
            return f"{who} at {reign.first:.10g}"
        return f"{who} from {reign.first:.10g} to {reign.last:.10g}"

    return f"Best: {'; '.join(map(told, reigns))}." if reigns else ""
