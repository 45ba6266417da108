"""What the order of the jobs did to their timings. Inputs are logarithms of cost."""

import math
from collections.abc import Sequence
from statistics import fmean

from orchestrator.stats.interval import mean_interval
from orchestrator.stats.moments import Moments


def drift_pct(costs: Sequence[float]) -> float | None:
    """How much slower one arm's later jobs were than its earlier ones, half against half."""
    half = len(costs) // 2
    if half == 0:
        return None
    return 100 * math.expm1(fmean(costs[-half:]) - fmean(costs[:half]))


def gain_pct(log_speedups: Sequence[float]) -> float | None:
    """The share of the baseline's time that the arm saves: 100 (1 - B / A)."""
    return -100 * math.expm1(-fmean(log_speedups)) if log_speedups else None


def carry_over_pct(
    jobs: Sequence[tuple[str | None, float]], alpha: float, margin: float
) -> dict[str, float]:
    """The predecessors after which an arm is provably slower, and by how much.

    `jobs` holds one arm's (preceding arm, cost) in execution order. Neighbouring jobs with
    different predecessors are set against each other, so that slow drift drops out.
    """
    contrasts: dict[str, Moments] = {}
    for (one, one_cost), (other, other_cost) in zip(jobs[::2], jobs[1::2], strict=False):
        if one is not None and other is not None and one != other:
            contrasts.setdefault(one, Moments()).add(one_cost - other_cost)
            contrasts.setdefault(other, Moments()).add(other_cost - one_cost)
    effects = {}
    for predecessor, contrast in contrasts.items():
        effect = mean_interval(contrast, alpha / len(contrasts))
        if effect.centre > max(effect.half_width, math.log1p(margin)):
            effects[predecessor] = 100 * math.expm1(effect.centre)
    return effects
