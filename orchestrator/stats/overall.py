"""An interval for the mean of several cases' log ratios, each of which stopped when it chose.

Stopping at a verdict biases a case's estimate, and biases do not average out, so the variances
cannot simply be added. But each case's confidence sequence gives a p-value that holds wherever the
case stopped, and those are independent. The interval holds every mean of true values that neither
one p-value alone rejects, nor Fisher's combination of them all. Each test has half of α.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import NormalDist, fmean
from typing import NamedTuple

from orchestrator.stats.critical import anytime_t, log_e_value, single_look_t
from orchestrator.stats.interval import LogInterval
from orchestrator.stats.rounds import unseen_luck

_STEPS = 16


class Estimate(NamedTuple):
    """Of one case."""

    mean: float
    error: float
    """The standard error."""
    blocks: int
    has_rounds: bool = False


def is_bounded(estimate: Estimate, alpha: float, case_count: int, *, single_look: bool) -> bool:
    """Whether it has enough blocks to leave the overall interval finite."""
    if single_look:
        return estimate.blocks > 1
    return math.isfinite(anytime_t(estimate.blocks, _share(alpha, case_count)))


def overall_interval(
    estimates: Sequence[Estimate],
    alpha: float,
    case_count: int,
    *,
    single_look: bool,
    are_independent: bool = True,
) -> LogInterval:
    """`case_count` includes any cases that were left out for their few blocks."""
    centre = fmean(each.mean for each in estimates)
    if not all(is_bounded(each, alpha, case_count, single_look=single_look) for each in estimates):
        return LogInterval(centre, math.inf)
    if not are_independent:  # each case's own interval, which all hold together
        share = alpha / case_count
        total = sum(
            (single_look_t(e.blocks - 1, share) if single_look else anytime_t(e.blocks, share))
            * e.error
            for e in estimates
        )
    elif single_look:  # Banerjee's bound (Sankhyā, 1961), which holds for any variances
        total = math.hypot(*(single_look_t(e.blocks - 1, alpha) * e.error for e in estimates))
    elif case_count == 1:
        total = anytime_t(estimates[0].blocks, alpha) * estimates[0].error
    else:
        total = _largest_total_error(estimates, alpha, case_count)
    luck = fmean(unseen_luck(e.blocks, alpha, has_rounds=e.has_rounds) for e in estimates)
    return LogInterval(centre, max(total / len(estimates), luck))


def fisher_limit(count: int, alpha: float) -> float:
    """What a sum of -log p exceeds with chance α, by Wilson and Hilferty's approximation."""
    variance = 1 / (9 * count)
    return count * (1 - variance - NormalDist().inv_cdf(alpha) * math.sqrt(variance)) ** 3


def _share(alpha: float, case_count: int) -> float:
    return alpha if case_count == 1 else alpha / 2 / case_count


def _largest_total_error(estimates: Sequence[Estimate], alpha: float, case_count: int) -> float:
    """Spends the evidence that Fisher's test tolerates where it buys the most error."""
    total = sum(anytime_t(each.blocks, 1.0) * each.error for each in estimates)
    offers = [
        (slope * each.error, evidence)
        for each in estimates
        for slope, evidence in _slopes(each.blocks, _share(alpha, case_count))
    ]
    left = fisher_limit(case_count, alpha / 2)
    for slope, evidence in sorted(offers, reverse=True):
        total += slope * min(evidence, left)
        if (left := left - evidence) <= 0:
            break
    return total


@lru_cache(maxsize=4096)
def _slopes(blocks: int, alpha: float) -> list[tuple[float, float]]:
    """The concave hull of t over the evidence -log p: each piece's slope and length."""
    least, most = anytime_t(blocks, 1.0), anytime_t(blocks, alpha)
    ts = (least * (most / least) ** (step / _STEPS) for step in range(_STEPS + 1))
    hull: list[tuple[float, float]] = []
    for (before, low), (after, high) in pairwise((log_e_value(t, blocks), t) for t in ts):
        rise, length = high - low, after - before
        while hull and rise * hull[-1][1] >= hull[-1][0] * length:
            earlier_rise, earlier_length = hull.pop()
            rise, length = rise + earlier_rise, length + earlier_length
        hull.append((rise, length))
    return [(rise / length, length) for rise, length in hull]
