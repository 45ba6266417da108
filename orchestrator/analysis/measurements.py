"""Each arm's own value on a case."""

from statistics import median
from typing import Any

from orchestrator.analysis.result import Measurement
from orchestrator.analysis.stopping import measurement_rule
from orchestrator.analysis.tally import CaseTally, Visit
from orchestrator.journal.records import ArmRecord, Manifest
from orchestrator.stats.interval import LogInterval


def measure(
    case: CaseTally, arm: ArmRecord, manifest: Manifest, out_of_budget: bool
) -> Measurement:
    metric = manifest.metric
    row: dict[str, Any] = {
        "case": case.case.params,
        "arm": arm.name,
        "label": arm.label if arm.label != arm.name else None,
        "metric": metric.name,
        "unit": metric.unit,
        "better": metric.better,
    }
    if failure := case.retired.get(arm.name):
        return Measurement(
            **row, status=failure.status, cause=failure.cause, excerpt=failure.excerpt
        )
    visits = case.visits(arm.name)
    if not visits:
        cause = "plan.budget_s ran out" if out_of_budget else "the sweep was interrupted"
        return Measurement(**row, status="incomplete", cause=f"{cause} before its first block")

    series = case.series(arm.name)
    cost = measurement_rule(manifest).interval(series.logs, series.variance_floor)
    value = LogInterval(case.sign * cost.centre, cost.half_width)
    low, high = value.bounds
    return Measurement(
        **row | _figures(visits, value.estimate),
        status="ok",
        value=value.estimate,
        low=low,
        high=high,
        blocks=series.logs.count,
        sample_count=sum(visit.sample_count for visit in visits),
    )


def _figures(visits: list[Visit], seconds: float) -> dict[str, float]:
    names = dict.fromkeys(name for visit in visits for name in visit.readings)
    figures = {
        name: median(visit.readings[name] for visit in visits if name in visit.readings)
        for name in names
    }
    for amount, rate in (("flops", "gflops"), ("bytes", "gb_per_sec")):
        if amount in figures:
            figures[rate] = figures[amount] / seconds / 1e9
    return figures
