"""The arms of a backend that varies two keys, laid out by those keys."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from orchestrator.journal.records import ArmRecord
from orchestrator.reports.formatting import display_unit, joined, significant, status_text
from orchestrator.reports.html.parts import (
    Caption,
    HeatMap,
    Section,
    Shaded,
    Tile,
    Tiles,
)
from orchestrator.reports.html.subject import Subject
from orchestrator.reports.rows import Row, rows_by_case
from orchestrator.reports.wording import listed
from orchestrator.vocabulary import Scalar, counted, spell

PLACE = 15
_MOST_MAPS = 8
_NARROWEST_RANGE = math.log(1.1)
"""Arms that differ by less do not get the whole range of colours, which would suggest a slope."""


class _Standing(NamedTuple):
    text: str
    speed: float | None
    is_best: bool


def section(subject: Subject) -> Section | None:
    backends: dict[str, dict[str, ArmRecord]] = {}
    for arm in (arm for run in subject.source.runs for arm in run.manifest.arms):
        if arm.name in subject.looks:
            backends.setdefault(arm.backend, {})[arm.name] = arm
    grids = {name: [*arms.values()] for name, arms in backends.items()}
    grids = {name: arms for name, arms in grids.items() if len(_varied_keys(arms)) > 1}
    if not grids:
        return None
    tiles = [
        _tile(joined(backend, title), arms, standings)
        for title, standings in (*_overall(subject), *_case_by_case(subject))
        for backend, arms in grids.items()
        if any(arm.name in standings for arm in arms)
    ]
    caption = (
        "The stronger the colour, the better. The arms that none is shown to beat are outlined."
    )
    if (rest := len(tiles) - _MOST_MAPS) > 0:
        caption += f" Left out: {counted(rest, 'more map')}."
    parts = Caption(caption), Tiles(tiles[:_MOST_MAPS])
    return Section("heat-map", "Heat map", parts) if tiles else None


def _varied_keys(arms: Sequence[ArmRecord]) -> dict[str, list[Scalar]]:
    """With their values; the keys with the most come first."""
    values = {key: dict.fromkeys(arm.varied.get(key, "") for arm in arms) for key in arms[0].varied}
    most_first = sorted(values, key=lambda key: -len(values[key]))
    return {key: _in_order([*values[key]]) for key in most_first if len(values[key]) > 1}


def _in_order(values: list[Scalar]) -> list[Scalar]:
    return values if any(isinstance(value, str) for value in values) else sorted(values)


def _overall(subject: Subject) -> Iterator[tuple[str, dict[str, _Standing]]]:
    for ranking in (own for own in subject.result.overall_rankings if own.cases > 1):
        rows = [row for row in subject.result.overall if row.metric == ranking.metric]
        baseline, words = rows[0].baseline, subject.words[ranking.metric]
        standings = {baseline: _Standing("baseline", 1.0, baseline in ranking.best)} | {
            row.arm: _Standing(
                words.change(row) or row.verdict, row.speedup, row.arm in ranking.best
            )
            for row in rows
            if row.baseline == baseline
        }
        yield (
            joined(f"over {ranking.cases:,} cases", subject.metric_title(ranking.metric)),
            standings,
        )


def _case_by_case(subject: Subject) -> Iterator[tuple[str, dict[str, _Standing]]]:
    """Coloured by the paired speedups: after a race, the values are from different times."""
    for metric, result in subject.by_metric.items():
        for every_row in rows_by_case(result) if result.comparisons else ():
            rows = [row for row in every_row if not row.is_further]
            case = rows[0].measurement.case
            best = subject.unbeaten(case, metric)
            wholes = [row.measurement for row in rows if not row.measurement.stage]
            unit, factor = display_unit(wholes[0].unit, wholes)
            standings = {
                own.arm: _Standing(
                    f"{significant(own.value * factor)} {unit}"
                    if own.value
                    else status_text(own.status),
                    _speed(row),
                    own.arm in best,
                )
                for row in reversed(rows)  # an arm's first row is against the baseline
                if not (own := row.measurement).stage
            }
            yield joined(subject.case_title(case), subject.metric_title(metric)), standings


def _speed(row: Row) -> float | None:
    if row.comparison:
        return row.comparison.speedup
    return 1.0 if row.is_baseline else row.measurement.figures.get("search_speedup")


def _tile(title: str, arms: Sequence[ArmRecord], standings: Mapping[str, _Standing]) -> Tile:
    keys = _varied_keys(arms)
    down, across, *others = keys
    cells: dict[tuple[Scalar, Scalar], _Standing] = {}
    present = [arm for arm in arms if arm.name in standings]
    for arm in sorted(present, key=lambda arm: standings[arm.name].speed or 0):
        cells[arm.varied.get(down, ""), arm.varied.get(across, "")] = standings[arm.name]
    logs = [math.log(cell.speed) for cell in cells.values() if cell.speed] or [0.0]
    top, span = max(logs), max(max(logs) - min(logs), _NARROWEST_RANGE)

    def shaded(cell: _Standing | None) -> Shaded:
        if cell is None:
            return Shaded("—")
        heat = 1 - (top - math.log(cell.speed)) / span if cell.speed else None
        return Shaded(cell.text, heat, cell.is_best)

    rows = [(spell(y), [shaded(cells.get((y, x))) for x in keys[across]]) for y in keys[down]]
    remark = f"Each cell has the best choice of {listed(others)}." if others else ""
    return Tile(title, HeatMap(down, across, [*map(spell, keys[across])], rows), remark)
