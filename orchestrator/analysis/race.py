"""With many variants: drop the clear losers, then confirm the leader on fresh blocks.

The best of many noisy estimates is too good. So the blocks that chose the leader do not count
towards its speedup, and dropping can be hasty without touching any verdict's error rate.
"""

from orchestrator.analysis.tally import CaseTally
from orchestrator.journal.records import Manifest, RaceStep
from orchestrator.stats.interval import mean_interval

_FEWEST_BLOCKS = 3
_MOST_BLOCKS = 15
_DROPPING_ALPHA = 0.05


def is_racing(case: CaseTally, manifest: Manifest) -> bool:
    return manifest.plan.race and case.leader is None and len(case.arms) > 2


def next_race_step(case: CaseTally, manifest: Manifest) -> RaceStep | None:
    if not is_racing(case, manifest):
        return None
    most = min(_MOST_BLOCKS, manifest.plan.max_blocks // 2)
    blocks = len(case.blocks) - case.revived_at
    baseline, *rivals = case.running_arms
    rivals = [arm for arm in rivals if case.series(arm, baseline).logs.count]
    if blocks < min(_FEWEST_BLOCKS, most) or not rivals:
        return None

    leader = max(rivals, key=lambda arm: case.series(arm, baseline).logs.mean)
    others = [arm for arm in case.running_arms if arm not in (baseline, leader)]
    budget_s = manifest.budget_s
    has_used_half = budget_s is not None and case.spent_s >= budget_s / len(manifest.cases) / 2
    is_over = blocks >= most or has_used_half
    losers = others if is_over else [arm for arm in others if _trails(case, arm, leader)]
    if losers == others:
        return RaceStep(dropped=losers, leader=leader)
    return RaceStep(dropped=losers) if losers else None


def _trails(case: CaseTally, arm: str, leader: str) -> bool:
    ratios = case.series(arm, leader)
    gap = mean_interval(
        ratios.logs, _DROPPING_ALPHA, single_look=True, variance_floor=ratios.variance_floor
    )
    return gap.centre + gap.half_width < 0
