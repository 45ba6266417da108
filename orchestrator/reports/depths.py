"""How speed falls as the context fills, where a sweep has a test at several depths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from orchestrator.analysis.result import Result
from orchestrator.llama_output.names import name_of_test, parse_test
from orchestrator.reports.formatting import bar, case_title, shared_params, significant
from orchestrator.reports.rows import Row, rows_by_case
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Sheet
from orchestrator.vocabulary import case_key

_CURVE_WIDTH = 16
_MOST_TOLD = 2
_CURVE = "curve: the speed from the first depth to the last, on one scale from 0 for each test"
_KEPT = "kept: the speed at its last depth, as a share of that at its first"


@dataclass
class _Family:
    title: str
    arms: dict[str, dict[int, Row]] = field(default_factory=dict)

    @property
    def depths(self) -> list[int]:
        return sorted({depth for rows in self.arms.values() for depth in rows})


def depth_sheet(result: Result) -> Sheet:
    if not (families := _families(result)):
        return []
    depths = sorted({depth for family in families for depth in family.depths})
    headers = [Header("arm"), *(Header(f"{depth:,}", True) for depth in depths)]
    headers += [Header("curve", False, 1, _CURVE), Header("kept", True, meaning=_KEPT)]
    sections = [(family.title, list(_rows(family, depths))) for family in families]
    return [Heading(f"{result.measurements[0].unit} by depth"), Grid(headers, sections, "test")]


def depth_story(result: Result) -> Iterator[str]:
    """Sentences for the answer, where there is one arm and so no verdict."""
    families = _families(result) if len({row.arm for row in result.measurements}) == 1 else []
    for family in families if len(families) <= _MOST_TOLD else ():
        [rows] = family.arms.values()
        if len(values := _values(rows)) > 1:
            (first, before), *_, (last, after) = values.items()
            yield (
                f"{family.title} goes from {significant(before)} {rows[first].measurement.unit} at "
                f"depth {first:,} to {significant(after)} at {last:,}."
            )


def _families(result: Result) -> list[_Family]:
    if not any(row.blocks and "@" in str(row.case.get("test")) for row in result.measurements):
        return []
    shared = shared_params(row.case for row in result.measurements) | {"test": ""}
    found: dict[str, _Family] = {}
    for row in (row for case in rows_by_case(result) for row in case):
        own = row.measurement
        lengths = parse_test(str(own.case.get("test", "")))
        if lengths and own.metric == result.measurements[0].metric and not own.stage:
            test = name_of_test(*lengths[:2], 0)
            title = f"{test} {case_title(own.case, shared)}".strip()
            family = found.setdefault(case_key(own.case | {"test": test}), _Family(title))
            family.arms.setdefault(own.arm, {}).setdefault(lengths[2], row)
    return [family for family in found.values() if len(family.depths) > 1]


def _values(rows: dict[int, Row]) -> dict[int, float]:
    working = ((depth, rows[depth].measurement) for depth in sorted(rows))
    return {depth: own.value for depth, own in working if own.value and own.status == "ok"}


def _rows(family: _Family, depths: Sequence[int]) -> Iterator[list[Cell]]:
    top = max((v for rows in family.arms.values() for v in _values(rows).values()), default=1)
    for rows in family.arms.values():
        values = _values(rows)
        shares = [values[d] / top if d in values else None for d in family.depths]
        ends = list(values.values())
        yield [
            Cell(next(iter(rows.values())).name),
            *(_cell(rows[depth]) if depth in rows else Cell("") for depth in depths),
            Cell(_curve(shares), "same"),
            Cell(f"{ends[-1] / ends[0]:.0%}" if len(ends) > 1 else ""),
        ]


def _cell(row: Row) -> Cell:
    if row.measurement.status != "ok":
        return Cell(row.measurement.status, "bad")
    return Cell(significant(row.measurement.value), "best" if row.is_best else "")


def _curve(shares: Sequence[float | None]) -> str:
    """Straight from each depth to the next, and blank next to one that failed."""
    steps = max(_CURVE_WIDTH // (len(shares) - 1), 1)
    points = [
        None if start is None or end is None else start + (end - start) * step / steps
        for start, end in pairwise(shares)
        for step in range(steps)
    ]
    return "".join("·" if point is None else bar(point) for point in (*points, shares[-1]))
