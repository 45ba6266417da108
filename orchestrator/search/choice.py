"""Choosing the next settings: those from which most is expected for the time that they take."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtr
from threadpoolctl import threadpool_limits

from orchestrator.search.space import Floats, Mask, Space
from orchestrator.search.surface import Belief, Sample, Surface

# The best setting is often at the edge of a cliff, which a smooth model rounds off. So later on,
# half of a block goes to untried settings within these steps of the leader.
_NEAR = 2
_FEWEST_FOR_A_RIVAL, _LAST_FOR_A_RIVAL = 3, 0.8
# A value is changed from its first only for more than this, so that keys without effect stay.
_PRICE_OF_A_CHANGE = 0.001
# Losses well beyond this are compressed, or cliffs would hide the differences near the top.
_LARGE_LOSS = 2.0
# A fitted model is too sure of regions that it has hardly seen, so its doubts are multiplied.
_FIRST_BOLDNESS, _LAST_BOLDNESS = 4.0, 1.5
_NEGLIGIBLE_GAIN = 0.001
_FEWEST_TRIED_PER_AXIS = 20
_FAR_BEYOND_A_LIMIT = 3.0
_FEWEST_TO_SEE_A_STALL = 8


class Reading(NamedTuple):
    setting: int
    block: int
    merit: float
    """The logarithm of its speed, or of whatever is to be high."""
    seconds: float


class Evidence(NamedTuple):
    readings: Sequence[Reading]
    failed: Collection[int]
    loads: Sequence[Mapping[int, float]]
    """For each limit, how much of it the settings have used. Above 1 is too much."""


class Advice(NamedTuple):
    leader: int | None
    """The best of those that have worked within the limits, apart from the baseline."""
    block: list[int]
    """What to measure together next, with the leader first."""
    is_exhausted: bool
    """More readings are unlikely to find anything better."""
    gains: dict[int, float]
    """Of the settings with readings: the log speedup over the baseline, with drift taken out."""


class Search:
    """Setting 0 is the baseline."""

    def __init__(self, space: Space, seed: int) -> None:
        self._space = space
        self._tie_breaks = np.random.default_rng(seed).uniform(1, 1.05, space.size)
        self._merit = Surface(space, noise=0.03, drift=0.04, least_scale=0.05)
        self._seconds = Surface(space, noise=0.1, drift=0.1, least_scale=0.3)
        self._working = Surface(space, noise=0.2, drift=0.01, least_scale=1)
        self._loads: dict[int, Surface] = {}

    def advise(self, evidence: Evidence, count: int, progress: float) -> Advice:
        """For a block of `count` settings beside the leader. `progress` runs from 0 to 1."""
        with threadpool_limits(1):  # a pool's threads would spin on into the next job
            return self._advise(evidence, count, progress)

    def _advise(self, evidence: Evidence, count: int, progress: float) -> Advice:
        read = sorted({reading.setting for reading in evidence.readings})
        chances = self._chances(evidence, read)
        chances[0] = 0
        if not read:
            return Advice(None, self._blind(chances, count), False, {})
        sample = _compressed(evidence.readings)
        belief = self._merit.belief(sample, may_stall=len(read) >= _FEWEST_TO_SEE_A_STALL)
        worth = belief.mean - _PRICE_OF_A_CHANGE * self._space.departures
        # A cliff and a slow baseline look just like stalls, so here every reading counts in full.
        plain = self._merit.belief(sample).mean
        eligible = (each for each in read if chances[each])
        leader = max(eligible, key=(worth + plain).__getitem__, default=None)
        # Until something else has worked, there is only the chance of working to go by.
        anchor = read[0] if leader is None else leader
        gaps = np.zeros(len(worth)) if leader is None else worth - worth[leader]
        promise = _improvement(gaps, _FIRST_BOLDNESS**2 * _doubt(belief, anchor)) * chances
        # By the root: the full cost would keep it from slow regions that may hide a peak.
        weights = chances * self._tie_breaks / np.sqrt(self._cost(evidence.readings))
        near = self._space.steps_from(anchor) <= _NEAR
        near[read] = False
        boldness = _FIRST_BOLDNESS + (_LAST_BOLDNESS - _FIRST_BOLDNESS) * progress
        block = [] if leader is None else [leader]
        for pick in range(count):
            weights[block] = 0
            if not weights.any():
                break
            if block:
                belief.expect_reading(block[-1])
            doubt = _doubt(belief, anchor)
            learnt = boldness**2 * doubt**2 / (doubt + belief.noise)
            scores = (_improvement(gaps, learnt) + 1e-12) * weights
            if pick < min(count * progress, count // 2) - 0.5:
                scores = _within(near, scores)
            elif pick == count - 1 >= _FEWEST_FOR_A_RIVAL and progress < _LAST_FOR_A_RIVAL:
                scores = _within(self._rival_family(anchor, len(sample.values)), scores)
            block.append(int(scores.argmax()))
        fewest = min(self._space.size, _FEWEST_TRIED_PER_AXIS * len(self._space.axes))
        is_exhausted = len(sample.values) >= 2 * fewest and promise.max() < _NEGLIGIBLE_GAIN
        merits = -_LARGE_LOSS * np.expm1(-plain / _LARGE_LOSS)
        gains = {each: float(merits[each] - merits[0]) for each in read if 0 in read}
        return Advice(leader, block, is_exhausted or len(block) < 2, gains)

    def _rival_family(self, anchor: int, turn: int) -> Mask:
        """Those with one word, such as another algorithm, which may peak somewhere else."""
        families = [
            axis.levels == level
            for axis in self._space.axes
            for level in np.flatnonzero(np.isnan(axis.ranks))
            if level != axis.levels[anchor]
        ]
        lot = np.random.default_rng(turn).integers(len(families) or 1)
        return families[lot] if families else np.ones(self._space.size, bool)

    def _blind(self, chances: Floats, count: int) -> list[int]:
        """Before anything has worked: the first values, and then by lot."""
        scores = chances * self._tie_breaks
        scores[self._space.departures == 0] *= 2
        return [int(each) for each in np.argsort(-scores)[:count] if chances[each]]

    def _cost(self, readings: Sequence[Reading]) -> Floats:
        settings, blocks, _, seconds = map(np.array, zip(*readings, strict=True))
        logs = np.log(np.maximum(seconds, 1e-6))
        belief = self._seconds.belief(Sample(settings, logs, blocks), fit=False)
        return np.asarray(np.exp(np.clip(belief.mean, logs.min(), logs.max())))

    def _chances(self, evidence: Evidence, read: Sequence[int]) -> Floats:
        """That each setting works, and keeps within every limit. 0 only where that is known."""
        chances = np.ones(self._space.size)
        if evidence.failed:
            labels = dict.fromkeys(read, -1.0) | dict.fromkeys(evidence.failed, 1.0)
            chances *= _chance_under(self._working, labels, 0) * _trend(self._space, labels)
        for number, loads in enumerate(evidence.loads):
            if number not in self._loads:
                self._loads[number] = Surface(self._space, 0.02, 0.002, least_scale=0.2)
            if loads:
                capped = {each: min(load, _FAR_BEYOND_A_LIMIT) for each, load in loads.items()}
                chances *= _chance_under(self._loads[number], capped, 1)
        chances[read] = 1
        beyond = [each for loads in evidence.loads for each, load in loads.items() if load > 1]
        chances[[*evidence.failed, *beyond]] = 0
        return chances


def _within(chosen: Mask, scores: Floats) -> Floats:
    return scores * chosen if (scores * chosen).any() else scores


def _compressed(readings: Sequence[Reading]) -> Sample:
    settings, blocks, merits, _ = map(np.array, zip(*readings, strict=True))
    losses = merits.max() - merits
    return Sample(settings, -_LARGE_LOSS * np.log1p(losses / _LARGE_LOSS), blocks)


def _chance_under(surface: Surface, values: Mapping[int, float], bound: float) -> Floats:
    settings, own = np.array([*values]), np.array([*values.values()])
    belief = surface.belief(Sample(settings, own, np.zeros(len(own))))
    return np.asarray(np.maximum(ndtr((bound - belief.mean) / np.sqrt(belief.variance)), 1e-9))


def _trend(space: Space, labels: Mapping[int, float]) -> Floats:
    """The chance of working, by logistic regression: if 30 layers are too many, so are 40."""
    signed = space.features[[*labels]] * np.array([*labels.values()])[:, None]

    def cost(weights: Floats) -> tuple[float, Floats]:
        margins = signed @ weights
        return weights @ weights / 2 - log_expit(margins).sum(), weights - expit(-margins) @ signed

    weights = minimize(cost, np.zeros(signed.shape[1]), jac=True, method="L-BFGS-B").x
    return np.asarray(np.maximum(expit(-space.features @ weights), 1e-9))


def _doubt(belief: Belief, anchor: int) -> Floats:
    """The variance of each setting's lead over the anchor."""
    variance = belief.variance
    return np.asarray(
        np.maximum(variance + variance[anchor] - 2 * belief.covariance_with(anchor), 1e-12)
    )


def _improvement(means: Floats, variances: Floats) -> Floats:
    """The expected value of each, where a loss counts as nothing."""
    spreads = np.sqrt(variances)
    z = means / spreads
    return np.asarray(spreads * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) + means * ndtr(z))
