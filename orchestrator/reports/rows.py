"""Each measurement beside its comparison: the rows of every table, and MLflow's runs."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.analysis.matrix import rank
from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.reports.formatting import joined
from orchestrator.vocabulary import case_key

Sort = Literal["config", "time"]


@dataclass(frozen=True)
class Row:
    measurement: Measurement
    comparison: Comparison | None
    is_baseline: bool
    is_best: bool | None = None
    """Whether it is in its case's best set. None where there is none."""
    is_further: bool = False
    """Whether an earlier row has the same measurement, against the case's baseline."""

    @property
    def name(self) -> str:
        return joined(self.measurement.shown_as, self.measurement.stage)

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
    """After `--pairs`, a measurement has a row for each arm that it is set against."""

    def key(row: Measurement | Comparison, arm: str) -> tuple[str, str, str, str | None]:
        return case_key(row.case), arm, row.metric, row.stage

    comparisons: dict[object, list[Comparison | None]] = {}
    for row in result.comparisons:
        comparisons.setdefault(key(row, row.arm), []).append(row)
    baselines = {key(row, row.baseline) for row in result.comparisons}
    best_sets = {(case_key(row.case), row.metric): set(row.best) for row in result.rankings}
    cases: dict[str, list[Row]] = {}
    for measurement in result.measurements:
        own = key(measurement, measurement.arm)
        best = None if measurement.stage else best_sets.get((own[0], measurement.metric))
        is_best = measurement.arm in best if best else None
        cases.setdefault(own[0], []).extend(
            Row(measurement, each, own in baselines, is_best, is_further=place > 0)
            for place, each in enumerate(comparisons.get(own, [None]))
        )
    return list(cases.values())


def has_pairs(result: Result) -> bool:
    """Whether an arm is set against more than one other."""
    rows = result.comparisons
    return len({(case_key(row.case), row.arm, row.metric, row.stage) for row in rows}) < len(rows)


def sorted_rows_by_case(result: Result, sort: Sort) -> list[list[Row]]:
    metrics = list(dict.fromkeys(row.metric for row in result.measurements))

    def place(row: Measurement) -> tuple[int, str, float]:
        return metrics.index(row.metric), row.stage or "", rank(row)

    cases = rows_by_case(result)
    for rows in cases if sort == "time" else ():
        rows.sort(key=lambda row: place(row.measurement))
    return cases
