"""Each arm against the baseline, on one case."""

from typing import Any

from orchestrator.analysis.result import Comparison
from orchestrator.analysis.stopping import comparison_rule, is_finished
from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest
from orchestrator.stats.drift import drift_pct, gain_pct
from orchestrator.stats.interval import unpaired_interval
from orchestrator.vocabulary import StopReason


def baseline_of(case: CaseTally) -> str:
    return (case.working_arms or case.arms)[0]


def compare(case: CaseTally, arm: str, manifest: Manifest, out_of_budget: bool) -> Comparison:
    rule = comparison_rule(manifest)
    baseline = baseline_of(case)
    ratios = case.series(arm, baseline)
    row: dict[str, Any] = {
        "case": case.case.params,
        "baseline": baseline,
        "arm": arm,
        "metric": manifest.metric.name,
        "blocks": ratios.logs.count,
        "alpha": rule.alpha,
    }
    if arm in case.retired:
        return Comparison(**row, verdict="failed", stop_reason="failed")

    stop_reason: StopReason = "budget" if out_of_budget else "interrupted"
    if is_finished(case, manifest):
        stop_reason = "max_blocks"
    is_paired = manifest.plan.order != "sequential"
    if ratios.logs.count == 0:
        verdict = "undecided" if is_paired else "unpaired"
        return Comparison(**row, verdict=verdict, stop_reason=stop_reason)

    if is_paired:
        speedup = rule.interval(ratios.logs, ratios.variance_floor)
        row["verdict"] = rule.verdict(speedup)
        if row["verdict"] == "undecided":
            row["blocks_needed"] = rule.blocks_needed(ratios.logs, ratios.variance_floor)
        elif rule.is_settled(speedup) and len(case.blocks) >= rule.min_blocks:
            stop_reason = "decided"
    else:
        sides = case.series(baseline).logs, case.series(arm).logs
        speedup = unpaired_interval(*sides, rule.alpha, variance_floor=ratios.variance_floor)
        row["verdict"] = "unpaired"
    if manifest.plan.order == "abba":
        row["opening_gain_pct"] = _gain_pct(case, arm, baseline, half=0)
        row["closing_gain_pct"] = _gain_pct(case, arm, baseline, half=1)
    low, high = speedup.bounds
    return Comparison(
        **row,
        speedup=speedup.estimate,
        low=low,
        high=high,
        stop_reason=stop_reason,
        drift_pct=drift_pct([visit.cost for visit in case.visits(baseline)]),
    )


def _gain_pct(case: CaseTally, arm: str, baseline: str, half: int) -> float | None:
    return gain_pct(
        [
            block.visits[baseline][half].cost - block.visits[arm][half].cost
            for block in case.blocks
            if block.pairs(arm, baseline)
        ]
    )
