"""Each arm against the baseline, on one case."""

from collections.abc import Iterator
from typing import Any

from orchestrator.analysis.blocks import Quantity
from orchestrator.analysis.more_time import block_seconds, can_go_on
from orchestrator.analysis.result import Comparison
from orchestrator.analysis.stopping import comparison_rule, has_min_blocks, is_finished
from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest
from orchestrator.stats.drift import drift_pct, gain_pct
from orchestrator.stats.interval import unpaired_interval
from orchestrator.stats.rounds import trimmed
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
        if arm not in case.retired and not case.visits(arm):
            continue  # it never ran, which its measurement says
        judged = [case.main] if arm in case.retired else case.judged(arm, baseline)
        rule = comparison_rule(manifest, len(judged))
        for quantity in judged:
            yield _compare(case, arm, quantity, manifest, rule, stop_reason)


def _compare(
    case: CaseTally,
    arm: str,
    quantity: Quantity,
    manifest: Manifest,
    rule: Rule,
    stop_reason: StopReason,
) -> Comparison:
    baseline = baseline_of(case)
    ratios = case.series(arm, baseline, quantity)
    row: dict[str, Any] = {
        "case": case.case.params,
        "baseline": baseline,
        "arm": arm,
        **quantity._asdict(),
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
            if can_go_on(manifest) and arm not in case.raced_out:
                needed = row["blocks_needed"] if row["blocks"] > 1 else max(rule.min_blocks, 2)
                row["seconds_needed"] = needed and (needed - row["blocks"]) * block_seconds(case)
        elif rule.is_settled(speedup) and has_min_blocks(case, manifest):
            stop_reason = "decided"
    else:
        theirs, own = (case.series(side, quantity=quantity).logs for side in (baseline, arm))
        speedup = unpaired_interval(theirs, own, rule.alpha, variance_floor=ratios.variance_floor)
        row["verdict"] = "unpaired"
    if manifest.plan.order == "abba":
        row["opening_gain_pct"] = _gain_pct(case, arm, baseline, quantity, half=0)
        row["closing_gain_pct"] = _gain_pct(case, arm, baseline, quantity, half=1)
    low, high = speedup.bounds
    return Comparison(
        **row,
        speedup=speedup.estimate,
        low=low,
        high=high,
        stop_reason="raced_out" if arm in case.raced_out else stop_reason,
        drift_pct=drift_pct([visit.cost for visit in case.visits(baseline, quantity)]),
    )


def _gain_pct(
    case: CaseTally, arm: str, baseline: str, quantity: Quantity, half: int
) -> float | None:
    blocks = (block.shared_rounds(arm, baseline, quantity) for block in case.blocks_of(arm))
    halves = ([a[half] - b[half] for a, b in rounds if len(a) == len(b) == 2] for rounds in blocks)
    return gain_pct([trimmed(logs).mean for logs in halves if logs])
