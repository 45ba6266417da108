"""The table of a result, as plain cells that each format draws in its own way."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.reports import formatting
from orchestrator.reports.formatting import percent, significant
from orchestrator.vocabulary import case_key, describe

Sort = Literal["config", "time"]


@dataclass(frozen=True)
class Row:
    measurement: Measurement
    comparison: Comparison | None
    is_baseline: bool

    @property
    def name(self) -> str:
        name = self.measurement.label or self.measurement.arm
        return f"{name} · {self.measurement.stage}" if self.measurement.stage else name

    @property
    def verdict(self) -> str:
        """Or what stands in its place."""
        if self.measurement.status != "ok":
            return self.measurement.status
        if self.comparison is not None:
            return self.comparison.verdict
        return "baseline" if self.is_baseline else ""


@dataclass(frozen=True)
class Column:
    header: str
    cell: Callable[[Row], str]
    is_number: bool = True


@dataclass(frozen=True)
class VerdictTable:
    title: str
    columns: list[Column]
    sections: list[tuple[str, list[Row]]]
    """Each case's title and rows."""


def verdict_table(result: Result, sort: Sort = "config") -> VerdictTable:
    cases = rows_by_case(result)
    shared = formatting.shared_params(row.case for row in result.measurements)
    sections = []
    for rows in cases:
        if sort == "time":
            rows.sort(key=lambda row: (row.measurement.stage or "", _rank(row.measurement)))
        sections.append((formatting.case_title(rows[0].measurement.case, shared), rows))
    every_row = [row for rows in cases for row in rows]
    columns = [column for column in _columns(result) if any(map(column.cell, every_row))]
    title = f"{result.name}: {describe(shared)}" if shared else result.name
    return VerdictTable(title, columns, sections)


def rows_by_case(result: Result) -> list[list[Row]]:
    def key(row: Measurement | Comparison, arm: str) -> tuple[str, str, str, str | None]:
        return case_key(row.case), arm, row.metric, row.stage

    comparisons = {key(row, row.arm): row for row in result.comparisons}
    baselines = {key(row, row.baseline) for row in result.comparisons}
    cases: dict[str, list[Row]] = {}
    for measurement in result.measurements:
        own = key(measurement, measurement.arm)
        cases.setdefault(own[0], []).append(
            Row(measurement, comparisons.get(own), own in baselines)
        )
    return list(cases.values())


def failure_groups(result: Result) -> list[Sequence[Measurement]]:
    """The failed measurements, with those that failed in the same way together."""
    groups: dict[tuple[str, str, str | None], list[Measurement]] = {}
    for row in result.measurements:
        if row.status != "ok":
            groups.setdefault((row.arm, row.status, row.cause), []).append(row)
    return list(groups.values())


def describe_failure(group: Sequence[Measurement]) -> str:
    first = group[0]
    where = describe(first.case) if len(group) == 1 else f"{len(group)} cases"
    subject = f"{first.label or first.arm} on {where}" if where else first.label or first.arm
    return f"{subject}: {first.status}: {first.cause}"


def _rank(row: Measurement) -> float:
    if row.status != "ok" or row.value is None:
        return math.inf
    return row.value if row.better == "lower" else -row.value


def _columns(result: Result) -> list[Column]:
    def compared(cell: Callable[[Comparison], str]) -> Callable[[Row], str]:
        return lambda row: cell(row.comparison) if row.comparison else ""

    def figure(name: str) -> Callable[[Row], str]:
        return lambda row: significant(row.measurement.figures.get(name))

    return [
        Column("arm", lambda row: row.name, is_number=False),
        *_value_columns(result),
        Column("GFLOPS", figure("gflops")),
        Column("GB/s", figure("gb_per_sec")),
        Column("speedup", compared(formatting.speedup)),
        Column("interval", compared(formatting.speedup_interval)),
        Column("verdict", lambda row: row.verdict, is_number=False),
        Column("blocks", lambda row: str((row.comparison or row.measurement).blocks or "")),
        Column("drift", compared(lambda row: percent(row.drift_pct))),
        Column("open", compared(lambda row: formatting.gain_as_speedup(row.opening_gain_pct))),
        Column("close", compared(lambda row: formatting.gain_as_speedup(row.closing_gain_pct))),
    ]


def _value_columns(result: Result) -> list[Column]:
    """A column per unit; where nothing is compared, the value's own interval too."""

    def columns(unit: str) -> list[Column]:
        header, factor = unit, 1.0
        if unit == "s":
            values = (row.value for row in result.measurements if row.unit == "s" and row.value)
            header, factor = formatting.time_unit(values)

        def value(row: Row) -> str:
            own = row.measurement
            return significant(own.value * factor) if own.unit == unit and own.value else ""

        def interval(row: Row) -> str:
            own = row.measurement
            if result.comparisons or own.unit != unit or own.low is None or own.high is None:
                return ""
            return f"{significant(own.low * factor)}–{significant(own.high * factor)}"

        return [Column(header, value), Column("interval", interval)]

    units = dict.fromkeys(row.unit for row in result.measurements)
    return [column for unit in units for column in columns(unit)]
