"""Each measurement beside its comparison: the rows of every table, and MLflow's runs."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.analysis.matrix import rank
from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.vocabulary import case_key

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
            is_cut_short = self.comparison.stop_reason == "raced_out"
            if is_cut_short and self.comparison.verdict == "undecided":
                return "undecided (dropped)"
            return self.comparison.verdict
        return "baseline" if self.is_baseline else ""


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


def sorted_rows_by_case(result: Result, sort: Sort) -> list[list[Row]]:
    cases = rows_by_case(result)
    for rows in cases if sort == "time" else ():
        rows.sort(key=lambda row: (row.measurement.stage or "", rank(row.measurement)))
    return cases
