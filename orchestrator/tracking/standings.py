"""Rankings and overall speedups in MLflow's terms. docs/mlflow.md lists the names."""

import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from orchestrator.analysis.result import Result, Tuning
from orchestrator.reports.rows import Row
from orchestrator.tracking.metric_keys import MetricKeys
from orchestrator.tracking.row_fields import suffixed
from orchestrator.vocabulary import case_key


class Fields(NamedTuple):
    metrics: dict[str, Any]
    tags: dict[str, Any]


class Standings:
    def __init__(self, result: Result, keys: MetricKeys) -> None:
        self._result = result
        self._keys = keys
        self._rankings = {(case_key(each.case), each.metric): each for each in result.rankings}

    def in_case(self, rows: Sequence[Row]) -> Fields:
        """`rows` are of one arm, the main metric's first."""
        fields = Fields({}, {})
        for row, suffix in suffixed(rows, self._keys):
            own = row.measurement
            ranking = self._rankings.get((case_key(own.case), own.metric))
            fields.tags[f"best{suffix}"] = None
            if ranking and own.stage is None and own.arm in ranking.order:
                fields.metrics[f"rank{suffix}"] = ranking.order.index(own.arm) + 1
                if ranking.best:
                    fields.tags[f"best{suffix}"] = "true" if own.arm in ranking.best else "false"
        return fields

    def over_all(self) -> Fields:
        """A slash makes a section among the charts."""
        result, fields = self._result, Fields({}, {})
        arms = MetricKeys((row.arm for row in result.measurements), fixed=())
        for row in result.measurements:  # so that a verdict which is gone is taken away
            fields.tags[f"best{self._suffix(row.metric)}"] = None
            fields.tags[f"overall_verdict{self._suffix(row.metric)}/{arms.of(row.arm)}"] = None
        for ranking in result.overall_rankings:
            suffix = self._suffix(ranking.metric)
            fields.tags[f"best{suffix}"] = ", ".join(ranking.best)
            for rank, arm in enumerate(ranking.order, start=1):
                fields.metrics[f"overall_rank{suffix}/{arms.of(arm)}"] = rank
        for each in result.overall:
            ending = f"{self._suffix(each.metric)}/{arms.of(each.arm)}"
            fields.tags[f"overall_verdict{ending}"] = each.verdict
            fields.metrics[f"overall_speedup{ending}"] = each.speedup
            fields.metrics[f"overall_speedup_low{ending}"] = each.low
            fields.metrics[f"overall_speedup_high{ending}"] = each.high
            fields.metrics[f"overall_cases{ending}"] = each.cases
        if isinstance(tuning := result.tuning, Tuning):
            fields.tags["tuning.arm"], fields.tags["tuning.verdict"] = tuning.arm, tuning.verdict
            fields.tags["tuning.command"] = tuning.command and shlex.join(tuning.command)
            for key in ("speedup", "low", "high"):
                fields.metrics[f"tuning.{key}"] = getattr(tuning, key)
        if own := result.bisection:
            for key in ("outcome", "good", "bad"):
                fields.tags[f"bisection.{key}"] = getattr(own, key)
            fields.tags["bisection.culprits"] = " ".join(own.culprits) or None
            for key in ("speedup", "low", "high"):
                fields.metrics[f"bisection.{key}"] = getattr(own, key)
        return fields

    def _suffix(self, metric: str) -> str:
        is_main = metric == self._result.measurements[0].metric
        return "" if is_main else f".{self._keys.of(metric)}"
