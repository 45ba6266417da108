"""Every combination of some lists of values: `grid` for cases, `vary` for arms."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

from orchestrator.errors import UsageError
from orchestrator.vocabulary import Params, Scalar


def refuse_beyond(limit: int, count: int, noun: str, key: str) -> None:
    if count > limit:
        raise UsageError(f"{key}: {count:,} {noun} are too many; the limit is {limit:,}.")


def combinations(
    axes: Mapping[str, Sequence[Scalar]], *, limit: int, noun: str, key: str
) -> list[Params]:
    """The first takes each first value."""
    refuse_beyond(limit, math.prod(map(len, axes.values())), noun, key)
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
