"""A sweep's schedule, from its seed."""

from orchestrator.schedule.order import (
    Slot,
    interleaved_block,
    jobs_per_arm,
    seeded,
    sequential_blocks,
)
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep


def case_order(sweep: Sweep) -> list[Case]:
    return sorted(sweep.cases, key=lambda case: seeded(sweep.seed, "cases", case.key).random())


def slots(sweep: Sweep, case: Case, block: int) -> list[Slot]:
    """The jobs that run together next: one block, or all of a sequential case's."""
    arms = [arm.name for arm in sweep.arms]
    if sweep.plan.order == "sequential":
        return sequential_blocks(arms, sweep.plan.min_blocks)
    return interleaved_block(sweep.plan.order, arms, block, seeded(sweep.seed, case.key, block))


def job_count_range(sweep: Sweep) -> tuple[int, int]:
    """The fewest and most jobs, if no arm fails and the budget lasts."""
    plan = sweep.plan
    per_block = len(sweep.cases) * len(sweep.arms) * jobs_per_arm(plan.order)
    return per_block * plan.min_blocks, per_block * plan.most_blocks(len(sweep.arms))
