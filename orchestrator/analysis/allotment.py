"""Which arms take part in a case's next block, and in how many of its rounds.

Only earlier blocks and the untimed set-up have a say, so that the intervals stay valid.
"""

from collections.abc import Mapping, Sequence
from statistics import median

from orchestrator.analysis.blocks import Quantity, Series
from orchestrator.analysis.race import is_racing
from orchestrator.analysis.stopping import comparisons_of, has_min_blocks, is_done, measurement_rule
from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest
from orchestrator.schedule.order import jobs_per_arm
from orchestrator.stats.rounds import Demand, allot_rounds

_RECENT_BLOCKS = 7
_MOST_SHARES = 2
# With fewer, the critical value grows faster than longer blocks can make up for.
_BLOCKS_AIMED_AT = 24
_MEASURING_PER_SET_UP = 3.0
_SHORTEST_BLOCK_S = 0.1
_LONGEST_BLOCK_S = 2.0
_FIRST_BLOCK_S = 0.4
_SHORTEST_VISIT_S = 1e-3


def arms_due(case: CaseTally, manifest: Manifest) -> list[str]:
    """The baseline first. Where blocks have rounds, a comparison that is settled leaves them."""
    arms = case.running_arms
    if focus := manifest.focus:
        return arms[:1] + [arm for arm in arms[1:] if arm in focus[case.case.key]]
    if not manifest.plan.has_rounds or is_racing(case, manifest):
        return arms
    is_free = manifest.plan.rounds == "auto" and not measurement_rule(manifest).is_fixed
    resting = _hog(case, manifest) if is_free else None
    if not has_min_blocks(case, manifest):
        return [arm for arm in arms if arm != resting]
    open_ones = [arm for arm in arms[1:] if not is_done(case, arm, manifest)]
    return arms[:1] + ([arm for arm in open_ones if arm != resting] or open_ones)


def _hog(case: CaseTally, manifest: Manifest) -> str | None:
    """An arm with a verdict whose single rounds have taken twice an equal share of the time."""
    arms, visiting_s = case.running_arms, case.visiting_s()
    spent_s = {arm: visiting_s.get(arm, 0) for arm in arms}
    arm = max(arms, key=spent_s.__getitem__)
    if arm == arms[0] or spent_s[arm] <= _MOST_SHARES * sum(spent_s.values()) / len(arms):
        return None
    last = next(block for block in reversed(case.blocks) if arm in block.worked)
    is_decided = all(
        ratios.logs.count >= rule.min_blocks
        and rule.verdict(rule.interval(ratios.logs, ratios.variance_floor)) != "undecided"
        for rule, ratios in comparisons_of(case, arm, manifest)
    )
    has_fewest = len(last.visits[arm, case.main]) <= jobs_per_arm(manifest.plan.order)
    return arm if is_decided and has_fewest else None


def rounds_of(
    case: CaseTally, arms: Sequence[str], manifest: Manifest, sample_s: Mapping[str, float]
) -> dict[str, int]:
    """`sample_s` has the seconds of a sample, for arms whose set-up has shown them."""
    plan = manifest.plan
    if plan.rounds != "auto" or plan.max_blocks == 1:
        return dict.fromkeys(arms, plan.rounds if isinstance(plan.rounds, int) else 1)
    round_s = {arm: _round_s(case, arm, manifest, sample_s.get(arm)) for arm in arms}
    baseline, *others = arms
    # The baseline is in every round, and each comparison bears its part of that.
    costs = {arm: round_s[arm] + round_s[baseline] / len(others) for arm in others} or round_s
    longest_s = _LONGEST_BLOCK_S
    if manifest.budget_s is not None:
        longest_s = min(longest_s, manifest.budget_s / len(manifest.cases) / _BLOCKS_AIMED_AT)
    series = {arm: _noisiest(case, arm, baseline if others else None, manifest) for arm in costs}
    # The first set-up has compiled and packed, which tells nothing. A race's leader starts afresh.
    if any(each.logs.count < 2 for each in series.values()):
        seconds = min(_FIRST_BLOCK_S, longest_s)
        rounds = allot_rounds({a: Demand(s, 1, 1) for a, s in costs.items()}, 0, seconds, seconds)
    else:
        demands = {
            arm: Demand(costs[arm], each.variance_within, each.variance_between)
            for arm, each in series.items()
        }
        set_up_s = median(block.set_up_s for block in case.recent_blocks(_RECENT_BLOCKS, since=1))
        least_s = max(_MEASURING_PER_SET_UP * set_up_s, _SHORTEST_BLOCK_S)
        rounds = allot_rounds(demands, set_up_s, least_s, max(longest_s, set_up_s))
    return {baseline: max(rounds.values()), **rounds}


def _noisiest(case: CaseTally, arm: str, baseline: str | None, manifest: Manifest) -> Series:
    """Of the metrics that get verdicts. One that never varies, as memory, needs no rounds."""
    wholes = (case.series(arm, baseline, Quantity(name)) for name in manifest.judged)
    return max(wholes, key=lambda series: series.variance_within)


def _round_s(case: CaseTally, arm: str, manifest: Manifest, sample_s: float | None) -> float:
    plan, jobs = manifest.plan, jobs_per_arm(manifest.plan.order)
    recent = [
        jobs * block.visiting_s[arm] / len(block.visits[arm, case.main])
        for block in case.recent_blocks(_RECENT_BLOCKS)
        if arm in block.worked
    ]
    if recent:
        return max(median(recent), jobs * _SHORTEST_VISIT_S)
    if sample_s is None:
        return _LONGEST_BLOCK_S  # it may be slow, so one round
    discarded = plan.job_warmup if isinstance(plan.job_warmup, int) else 0
    visit_s = max(plan.samples * sample_s, plan.min_time_s, _SHORTEST_VISIT_S)
    return jobs * (visit_s + discarded * sample_s + plan.cooldown_s)
