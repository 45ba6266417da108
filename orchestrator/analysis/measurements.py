"""Each arm's own value on a case."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.analysis.figures import figures, shared_ceilings
from orchestrator.analysis.result import Measurement
from orchestrator.analysis.stopping import measurement_rule
from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import ArmRecord, Manifest
from orchestrator.spec.metrics import Metric
from orchestrator.stats.interval import LogInterval


def measure(case: CaseTally, manifest: Manifest, out_of_budget: bool) -> Iterator[Measurement]:
    shown, ceilings = case.tried_arms.union(case.arms), shared_ceilings(case, manifest)
    for arm in manifest.arms:
        if arm.name in shown and case.case.has_arm(arm.name):
            yield from _of_arm(case, arm, manifest, out_of_budget, ceilings[arm.name])


def _of_arm(
    case: CaseTally,
    arm: ArmRecord,
    manifest: Manifest,
    out_of_budget: bool,
    ceilings: Mapping[str, float],
) -> Iterator[Measurement]:
    """The main metric, its stages, then the other metrics that get verdicts."""
    row: dict[str, Any] = {
        "case": case.case.params,
        "arm": arm.name,
        "label": arm.label if arm.label != arm.name else None,
        "varied": arm.varied or None,
        "commit": arm.identity.get("commit"),
        "changes": arm.identity.get("changes"),
        "model": arm.identity.get("model"),
        "quality_reference": arm.identity.get("quality_reference"),
        **_named(manifest.metric),
        "host": case.host,
        "device": case.devices.get(arm.name) or manifest.device_of(arm, case.host),
    }
    if failure := case.retired.get(arm.name):
        yield Measurement(
            **row, status=failure.status, cause=failure.cause, excerpt=failure.excerpt
        )
        return
    if not case.visits(arm.name):
        cause = "plan.budget_s ran out" if out_of_budget else "the sweep was interrupted"
        yield Measurement(**row, status="incomplete", cause=f"{cause} before its first block")
        return
    if arm.name in case.log_speedups:
        row["search_speedup"] = math.exp(case.log_speedups[arm.name])
    for quantity in case.quantities(arm.name):
        if not (visits := case.visits(arm.name, quantity)):
            continue
        metric, series = case.metrics[quantity.metric], case.series(arm.name, quantity=quantity)
        cost = measurement_rule(manifest).interval(series.logs, series.variance_floor)
        value = LogInterval(metric.sign * cost.centre, cost.half_width)
        low, high = value.bounds
        yield Measurement(
            **row | _named(metric) | figures(visits, value.estimate, ceilings),
            stage=quantity.stage,
            status="ok",
            value=value.estimate,
            low=low,
            high=high,
            blocks=series.logs.count,
            sample_count=sum(visit.sample_count for visit in visits),
        )


def _named(metric: Metric) -> dict[str, Any]:
    return {"metric": metric.name, "unit": metric.unit, "better": metric.better}
