"""The slow end of many latencies."""

import math
from collections.abc import Sequence

FEWEST_FOR_P99 = 100


def p99(values: Sequence[float]) -> float | None:
    """The least value that 99% do not exceed. None if there are too few to have a slowest 1%."""
    if len(values) < FEWEST_FOR_P99:
        return None
    return sorted(values)[math.ceil(len(values) * 99 / 100) - 1]
