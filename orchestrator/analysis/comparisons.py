"""Each arm against the baseline, on one case."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from orchestrator.analysis.blocks import Quantity
from orchestrator.analysis.more_time import block_seconds, can_go_on
from orchestrator.analysis.result import Comparison
from orchestrator.analysis.stopping import comparison_rule, has_min_blocks, is_finished
from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.journal.records import Manifest
from orchestrator.stats.drift import drift_pct, gain_pct
from orchestrator.stats.interval import unpaired_interval
from orchestrator.stats.rounds import trimmed
from orchestrator.stats.rule import Rule
from orchestrator.vocabulary import StopReason


def compare(case: CaseTally, tally: Tally) -> Iterator[Comparison]:
    manifest, view = tally.manifest, tally.view
    stop_reason: StopReason | None = "budget" if tally.is_out_of_budget else "interrupted"
    if view and view.is_unplanned:
        stop_reason = None  # no stopping rule watched these pairs
    elif is_finished(case, manifest) and not manifest.extension:
        stop_reason = "max_blocks"
    yield from _against_baseline(case, manifest, stop_reason)
    for arm in case.working_arms[1:-1] if view and view.scope.pairs else ():
        yield from _against_baseline(case.from_arm(arm), manifest, stop_reason)


def _against_baseline(
    case: CaseTally, manifest: Manifest, stop_reason: StopReason | None
) -> Iterator[Comparison]:
    baseline = case.baseline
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
    stop_reason: StopReason | None,
) -> Comparison:
    baseline = case.baseline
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

    is_dropped = not case.raced_out.isdisjoint((arm, baseline))
    if is_paired:
        speedup = rule.interval(ratios.logs, ratios.variance_floor)
        row["verdict"] = rule.verdict(speedup)
        if row["verdict"] == "undecided":
            row["blocks_needed"] = rule.blocks_needed(ratios.logs, ratios.variance_floor)
            if can_go_on(manifest) and not is_dropped:
                needed = row["blocks_needed"] if row["blocks"] > 1 else max(rule.min_blocks, 2)
                row["seconds_needed"] = needed and (needed - row["blocks"]) * block_seconds(case)
        elif replace(rule, precision=manifest.plan.precision).is_settled(speedup):
            stop_reason = "decided" if has_min_blocks(case, manifest) else stop_reason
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
        stop_reason="raced_out" if is_dropped else stop_reason,
        drift_pct=drift_pct([visit.cost for visit in case.visits(baseline, quantity)]),
    )


def _gain_pct(
    case: CaseTally, arm: str, baseline: str, quantity: Quantity, half: int
) -> float | None:
    own = case.blocks_of(arm, baseline)
    blocks = (block.shared_rounds(arm, baseline, quantity) for block in own)
    halves = ([a[half] - b[half] for a, b in rounds if len(a) == len(b) == 2] for rounds in blocks)
    return gain_pct([trimmed(logs).mean for logs in halves if logs])
