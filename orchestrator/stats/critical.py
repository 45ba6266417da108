"""How many standard errors an interval spans on each side."""

import math
from functools import lru_cache

# Prior precisions of the standardised effect. Small ones decide large effects in few blocks,
# large ones are sharper on small effects; an equal mixture of e-values is an e-value.
_PRIOR_PRECISIONS = (0.01, 0.1, 1.0, 10.0)
_LARGEST_T = 1e6


def log_e_value(t: float, count: int) -> float:
    """The evidence against a mean of zero: the t e-value of Lindon et al., arXiv 2210.08589."""
    scaled = t * t / (count - 1)
    logs = []
    for precision in _PRIOR_PRECISIONS:
        r = precision / (precision + count)
        logs.append(math.log(r) / 2 + count / 2 * (math.log1p(scaled) - math.log1p(r * scaled)))
    largest = max(logs)
    return largest + math.log(sum(math.exp(log - largest) for log in logs) / len(logs))


@lru_cache(maxsize=4096)
def anytime_t(count: int, alpha: float) -> float:
    """For an interval that holds at every count at once. Infinite while the count is too small."""
    threshold = -math.log(alpha)
    if count < 2 or log_e_value(_LARGEST_T, count) < threshold:
        return math.inf
    low, high = 1.0, _LARGEST_T
    while high > low * (1 + 1e-9):
        middle = math.sqrt(low * high)
        if log_e_value(middle, count) < threshold:
            low = middle
        else:
            high = middle
    return high


def single_look_t(degrees_of_freedom: float, alpha: float) -> float:
    """Student's t, for an interval that is looked at once."""
    from scipy.special import stdtrit  # slow to import, and most sweeps never get here

    if degrees_of_freedom < 1:
        return math.inf
    return -float(stdtrit(degrees_of_freedom, alpha / 2))
