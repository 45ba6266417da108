"""Where the level of a series of logarithms steps, judged by the series' own scatter.

A machine's speed wanders, and a wander can look like a step. So a step counts only if the series
is much likelier with it than without it, each time with the autocorrelation that fits best.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchestrator.stats.critical import single_look_t

Floats = NDArray[np.float64]
SHORTEST_LEVEL = 3
MOST_STEPS = 30
LEAST_SCATTER = 1e-4
# Twice the log likelihood ratio within which the true place lies 95% of the time (Siegmund, 1988).
PLAUSIBLE = 7.35
_STRAY = 3
_NEVER_STRAY = 0.01
# A step can pass for correlation, and the reverse. Simulation shows this allowance to be enough.
_FOR_THE_CORRELATION = 10
_CORRELATIONS = np.array([0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.9, 0.97])


class Step(NamedTuple):
    after: int
    """The last place with the old level."""
    at: int
    """The first with the new one."""
    size: float
    half_width: float
    span: tuple[int, int]
    """Like `after` and `at`, but around every place that fits nearly as well."""


class _Fit(NamedTuple):
    misfit: float
    """A sum of squares, scaled so that ratios of it are likelihood ratios."""
    sizes: Floats
    errors: Floats


def scatter(values: Floats) -> float:
    """The standard deviation, from neighbours' differences, which a few steps do not move."""
    return max(float(np.median(np.abs(np.diff(values)))) / 0.954, LEAST_SCATTER)


def level_steps(logs: Sequence[float], alpha: float) -> list[Step]:
    """`alpha` is the chance of any step in a series that has none."""
    if len(logs) < 2 * SHORTEST_LEVEL:
        return []
    places, shortest = _without_strays(np.array(logs), alpha)
    if len(places) < 2 * shortest:
        return []
    values = np.array(logs)[places] - np.mean(logs)
    share = alpha / _FOR_THE_CORRELATION / (len(logs) - 2 * shortest + 2)
    cuts: list[int] = []
    fit, limit = _fit(values, cuts), math.inf
    to_beat = fit.misfit
    for more in _best_cuts(values, shortest):
        freedom = len(values) - len(more) - 1
        t = single_look_t(freedom, share)
        to_beat /= 1 + t**2 / freedom  # each step has to earn its place
        if (own := _fit(values, more)).misfit < to_beat:
            cuts, fit, limit, to_beat = more, own, t, own.misfit
    ends, steps = [0, *cuts, len(values)], []
    variance = fit.misfit / (len(values) - len(cuts) - 1)
    for index, cut in enumerate(cuts):
        first, last = _plausible(values, ends[index], cut, ends[index + 2], variance)
        size, half_width = float(fit.sizes[index]), limit * float(fit.errors[index])
        span = places[first - 1], places[last]
        steps.append(Step(places[cut - 1], places[cut], size, half_width, span))
    return steps


def _without_strays(values: Floats, alpha: float) -> tuple[list[int], int]:
    """The places of the runs that are like those around them, and the fewest that make a level.

    Where strays are common, several in a row are no surprise.
    """
    count = len(values)
    # Few differences can all be small by chance, and then the sound runs would look stray.
    limit = max(_STRAY * scatter(values) * (1 + 10 / count), _NEVER_STRAY)

    def sound(shortest: int) -> list[int]:
        windows = np.lib.stride_tricks.sliding_window_view(values, 2 * shortest - 1)
        usual = np.pad(np.median(windows, axis=1), shortest - 1, mode="edge")
        return [int(place) for place in np.flatnonzero(np.abs(values - usual) <= limit)]

    strays = count - len(sound(SHORTEST_LEVEL))
    chance = min(2 * (strays + 0.01) / count, 0.6)  # those that come together are not seen
    needed = math.ceil(math.log(alpha / count) / math.log(chance))
    shortest = min(max(needed, SHORTEST_LEVEL), count // 2)
    return sound(shortest), shortest


def _best_cuts(values: Floats, shortest: int) -> Iterator[list[int]]:
    """For one step, two and so on: the first places of new levels, by least squares."""
    count = len(values)
    sums, ends = np.concatenate([[0], np.cumsum(values)]), np.arange(count + 1)
    lengths = ends[None, :] - ends[:, None]
    gains = (sums[None, :] - sums[:, None]) ** 2 / np.maximum(lengths, 1)
    gains[lengths < shortest] = -np.inf
    best, choices = gains[0], []
    for _ in range(min(count // shortest - 1, count // (SHORTEST_LEVEL + 1), MOST_STEPS)):
        totals = best[:, None] + gains
        choices.append(totals.argmax(axis=0))
        best = totals.max(axis=0)
        cuts = [count]
        for choice in reversed(choices):
            cuts.insert(0, int(choice[cuts[0]]))
        yield cuts[:-1]


def _fit(values: Floats, cuts: list[int]) -> _Fit:
    """By generalised least squares, for each correlation at once."""
    count, rho = len(values), _CORRELATIONS[:, None, None]
    rows = np.column_stack([np.arange(count)[:, None] >= np.array([0, *cuts]), values])
    rows = np.concatenate([np.sqrt(1 - rho**2) * rows[:1], rows[1:] - rho * rows[:-1]], axis=1)
    design, known = rows[..., :-1], rows[..., -1:]
    inverse = np.linalg.inv(design.mT @ design)
    sizes = inverse @ (design.mT @ known)
    squares = ((known - design @ sizes) ** 2).sum(axis=(1, 2)) + count * LEAST_SCATTER**2
    misfits = squares / (1 - _CORRELATIONS**2) ** (1 / count)
    best = misfits.argmin()
    variances = np.diag(inverse[best]) * squares[best] / (count - len(cuts) - 1)
    return _Fit(float(misfits[best]), sizes[best, 1:, 0], np.sqrt(variances[1:]))


def _plausible(values: Floats, start: int, cut: int, end: int, variance: float) -> tuple[int, int]:
    """The first and the last cut, between two other steps, that fit nearly as well as this one."""
    own = values[start:end] - values[start:end].mean()
    before = np.arange(1, len(own))
    gains = np.cumsum(own)[:-1] ** 2 * len(own) / (before * (len(own) - before))
    near = before[gains >= gains[cut - start - 1] - PLAUSIBLE * variance]
    return start + int(near[0]), start + int(near[-1])
