"""A sweep's schedule, from its seed."""

from collections.abc import Mapping, Sequence

from orchestrator.schedule.order import (
    Slot,
    interleaved_block,
    jobs_per_arm,
    seeded,
    sequential_blocks,
)
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep


def group_order(sweep: Sweep) -> list[list[Case]]:
    """The cases in a seeded order, with those that share a process together."""
    return sorted(
        sweep.groups, key=lambda cases: seeded(sweep.seed, "cases", cases[0].key).random()
    )


def set_up_order(sweep: Sweep, case: Case, block: int, arms: Sequence[str]) -> list[str]:
    """Shuffled, since whoever is loaded first may get the better memory for the whole block."""
    return seeded(sweep.seed, "set-up", sweep.group_key(case), block).sample(arms, len(arms))


def slots(sweep: Sweep, case: Case, block: int, rounds: Mapping[str, int]) -> list[Slot]:
    """The jobs that run together next: one block, or all of a sequential case's.

    An arm that `rounds` lacks keeps its place in the first, so that the others' order stays.
    """
    arms = [arm.name for arm in sweep.arms if case.has_arm(arm.name)]
    if sweep.plan.order == "sequential":
        return sequential_blocks(arms, range(block, block + sweep.plan.min_blocks))
    if sweep.plan.search:  # which never has more than a few of its many arms in a block
        arms = [arm for arm in arms if arm in rounds]
    generator = seeded(sweep.seed, sweep.group_key(case), block)
    counts = {arm: rounds.get(arm, 1) for arm in arms}
    return interleaved_block(sweep.plan.order, counts, block, generator)


def fixed_rounds(sweep: Sweep) -> int:
    """With `auto`, the fewest."""
    return sweep.plan.rounds if isinstance(sweep.plan.rounds, int) else 1


def job_count_range(sweep: Sweep) -> tuple[int, int]:
    """The fewest and most jobs at `fixed_rounds`, if no arm fails and the budget lasts."""
    plan = sweep.plan
    per_round = sum(len(case.arms or sweep.arms) for case in sweep.cases) * jobs_per_arm(plan.order)
    per_block = per_round * fixed_rounds(sweep)
    return per_block * plan.min_blocks, per_block * plan.most_blocks(len(sweep.arms))
