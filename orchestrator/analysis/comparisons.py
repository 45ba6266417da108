"""Each arm against the baseline, on one case."""

from collections.abc import Iterator
from typing import Any

from orchestrator.analysis.blocks import Stage
from orchestrator.analysis.result import Comparison
from orchestrator.analysis.stopping import comparison_rule, has_min_blocks, is_finished
from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest
from orchestrator.stats.drift import drift_pct, gain_pct
from orchestrator.stats.interval import unpaired_interval
from orchestrator.stats.rule import Rule
from orchestrator.vocabulary import StopReason


def baseline_of(case: CaseTally) -> str:
    return (case.working_arms or case.arms)[0]


def compare(case: CaseTally, manifest: Manifest, out_of_budget: bool) -> Iterator[Comparison]:
    stop_reason: StopReason = "budget" if out_of_budget else "interrupted"
    if is_finished(case, manifest):
        stop_reason = "max_blocks"
    baseline = baseline_of(case)
    for arm in (arm for arm in case.arms if arm != baseline):
        stages = [None] if arm in case.retired else case.stages(arm, baseline)
        rule = comparison_rule(manifest, len(stages))
        for stage in stages:
            yield _compare(case, arm, stage, manifest, rule, stop_reason)


def _compare(
    case: CaseTally, arm: str, stage: Stage, manifest: Manifest, rule: Rule, stop_reason: StopReason
) -> Comparison:
    baseline = baseline_of(case)
    ratios = case.series(arm, baseline, stage)
    row: dict[str, Any] = {
        "case": case.case.params,
        "baseline": baseline,
        "arm": arm,
        "metric": manifest.metric.name,
        "stage": stage,
        "blocks": ratios.logs.count,
        "alpha": rule.alpha,
    }
    if arm in case.retired:
        return Comparison(**row, verdict="failed", stop_reason="failed")

    is_paired = manifest.plan.order != "sequential"
    if ratios.logs.count == 0:
        verdict = "undecided" if is_paired else "unpaired"
        return Comparison(**row, verdict=verdict, stop_reason=stop_reason)

    if is_paired:
        speedup = rule.interval(ratios.logs, ratios.variance_floor)
        row["verdict"] = rule.verdict(speedup)
        if row["verdict"] == "undecided":
            row["blocks_needed"] = rule.blocks_needed(ratios.logs, ratios.variance_floor)
        elif rule.is_settled(speedup) and has_min_blocks(case, manifest):
            stop_reason = "decided"
    else:
        sides = case.series(baseline, stage=stage).logs, case.series(arm, stage=stage).logs
        speedup = unpaired_interval(*sides, rule.alpha, variance_floor=ratios.variance_floor)
        row["verdict"] = "unpaired"
    if manifest.plan.order == "abba":
        row["opening_gain_pct"] = _gain_pct(case, arm, baseline, stage, half=0)
        row["closing_gain_pct"] = _gain_pct(case, arm, baseline, stage, half=1)
    low, high = speedup.bounds
    return Comparison(
        **row,
        speedup=speedup.estimate,
        low=low,
        high=high,
        stop_reason="raced_out" if arm in case.raced_out else stop_reason,
        drift_pct=drift_pct([visit.cost for visit in case.visits(baseline, stage)]),
    )


def _gain_pct(case: CaseTally, arm: str, baseline: str, stage: Stage, half: int) -> float | None:
    sides = (
        (block.visits[baseline, stage], block.visits[arm, stage])
        for block in case.blocks_of(arm)
        if block.pairs(arm, baseline, stage)
    )
    return gain_pct([a[half].cost - b[half].cost for a, b in sides if len(a) == len(b) == 2])
