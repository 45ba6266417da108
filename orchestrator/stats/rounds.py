"""From the rounds of a block to one number, and from earlier blocks to the rounds of the next."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from orchestrator.stats.moments import Moments

MOST_ROUNDS = 200
_TRIMMED = 0.25
# Few blocks cannot show that the variance between them is nothing.
_LEAST_SHARE_BETWEEN = 0.01
# One would do if only full agreement misled, but so does agreement of all but one or two.
_TOSSES_PER_BIT = 1.5
_LUCK_OF_A_LOADING = 1.15


class Trimmed(NamedTuple):
    mean: float
    """Of the middle half, which a stall in a few rounds cannot move."""
    variance: float
    """That of one round, such that the mean's is this over the count (Tukey and McLaughlin)."""


def trimmed(values: Sequence[float]) -> Trimmed:
    if len(values) == 1:
        return Trimmed(values[0], 0.0)
    cut = int(_TRIMMED * (len(values) + 1)) if len(values) > 2 else 0
    kept = sorted(values)[cut : len(values) - cut]
    winsorised = Moments.of([*kept, *cut * (kept[0], kept[-1])])
    return Trimmed(fmean(kept), winsorised.variance * (len(values) / len(kept)) ** 2)


def fewest_loadings(alpha: float) -> int:
    """The blocks to wait for before stopping, where blocks have rounds.

    Rounds average the noise away, and leave what a loading decided, which may be one of two values.
    Then n blocks agree by chance once in 2ⁿ⁻¹, and their lack of spread passes for certainty.
    """
    return math.ceil(_TOSSES_PER_BIT * math.log2(1 / alpha))


def unseen_luck(count: int, alpha: float, *, has_rounds: bool) -> float:
    """The least half-width of an interval, while so few loadings could well agree by chance."""
    return math.log(_LUCK_OF_A_LOADING) if has_rounds and count - 1 < math.log2(1 / alpha) else 0.0


class Demand(NamedTuple):
    """What earlier blocks tell of one comparison."""

    round_s: float
    within: float
    """The variance of its log ratio from round to round."""
    between: float
    """And from loading to loading, which no number of rounds reduces."""


def allot_rounds(
    demands: Mapping[str, Demand], set_up_s: float, least_s: float, most_s: float
) -> dict[str, int]:
    """The rounds that give the least total variance for the time, within bounds on a block's time.

    With one comparison this is the rule of Kalibera and Jones (ISMM 2013): the root of the ratio
    of the two levels' costs, times the root of the inverse ratio of their variances.
    """
    weights = {arm: math.sqrt(each.within / each.round_s) for arm, each in demands.items()}
    seconds_per_weight = sum(weights[arm] * each.round_s for arm, each in demands.items())
    if seconds_per_weight == 0:
        return dict.fromkeys(demands, 1)
    between = sum(max(d.between, _LEAST_SHARE_BETWEEN * d.within) for d in demands.values())
    best_s = seconds_per_weight * math.sqrt(set_up_s / between)
    scale = min(max(best_s, least_s), most_s) / seconds_per_weight
    return {arm: max(1, min(round(scale * weight), MOST_ROUNDS)) for arm, weight in weights.items()}
