"""A Gaussian process over a space: what a few noisy readings say of every setting.

Its covariance is a product over the axes of 1 + likeness. Multiplied out, that has a term for each
axis alone, for each pair, and so on, so it finds the effects of single keys from few readings, and
their interactions from more. Likeness has a rough part, for cliffs, and a smooth one, for slopes.
The machine's drift is a further term, which a block's readings share, and nearby blocks in part.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import minimize

from orchestrator.search.space import Floats, Indices, Space

_REFIT_AFTER_GROWTH = 1.25
_MOST_EVALUATIONS = 25
_DRIFT_LASTS_BLOCKS = 4
_REACH = 0.8
# The priors of the parameters' logarithms. Variances are relative to that of the readings.
_AMPLITUDE, _OWN, _WEIGHT = np.log([0.6, 0.01, 0.12])
_SPREAD = 1.5
_MOST_SPREADS = 4
_USUAL_SPREADS = 2


@dataclass(frozen=True)
class Sample:
    settings: Indices
    values: Floats
    blocks: Floats
    stalls: Floats | float = 0.0
    """The variance that each value has beyond the usual noise."""


class _Kernel:
    def __init__(self, space: Space, logs: Floats) -> None:
        self.space = space
        self.amplitude, self.own, self.noise, self.drift = np.exp(logs[:4])
        weights = np.exp(logs[4:]).reshape(2, -1).T
        self.terms = [
            (rough * np.exp(-axis.gaps / _REACH), smooth * np.exp(-((axis.gaps / _REACH) ** 2)))
            for axis, (rough, smooth) in zip(space.axes, weights, strict=True)
        ]
        """For each axis, how alike any two of its values are."""
        self.factors = [1 + rough + smooth for rough, smooth in self.terms]

    def shared(self, rows: Indices, columns: Indices) -> Floats:
        product = np.full((len(rows), len(columns)), self.amplitude)
        for factor, axis in zip(self.factors, self.space.axes, strict=True):
            product *= factor[:, axis.levels[columns]][axis.levels[rows]]
        return product

    def between(self, rows: Indices, columns: Indices) -> Floats:
        """`own` is for what no neighbour predicts of a setting."""
        both: Floats = self.shared(rows, columns) + self.own * (rows[:, None] == columns)
        return both

    def parts(self, sample: Sample) -> list[Floats]:
        """Of the covariance of its readings: one for each of the first four parameters."""
        apart = np.abs(sample.blocks[:, None] - sample.blocks)
        drift = (np.exp(-apart / _DRIFT_LASTS_BLOCKS) + (apart == 0)) / 2
        return [
            self.shared(sample.settings, sample.settings),
            self.own * (sample.settings[:, None] == sample.settings),
            self.noise * np.eye(len(apart)),
            self.drift * drift,
        ]


class Belief:
    """About every setting's true value."""

    def __init__(self, kernel: _Kernel, sample: Sample, centre: float, scale: float) -> None:
        """`sample` has had the centre taken off, and is divided by the scale."""
        self._kernel, self._scale = kernel, scale
        self._all = np.arange(kernel.space.size)
        self._root = _root(kernel.parts(sample), sample)
        self._cross = kernel.between(sample.settings, self._all)
        pulls = cho_solve((self._root, True), sample.values)
        self.mean: Floats = centre + scale * (pulls @ self._cross)
        self.noise = float(kernel.noise) * scale**2
        """The variance of a reading."""

    @cached_property
    def _known(self) -> Floats:
        return np.asarray(solve_triangular(self._root, self._cross, lower=True))

    @property
    def variance(self) -> Floats:
        prior = self._kernel.between(self._all[:1], self._all[:1]).item()
        return np.asarray(self._scale**2 * np.maximum(prior - (self._known**2).sum(axis=0), 1e-12))

    def covariance_with(self, setting: int) -> Floats:
        prior = self._kernel.between(np.array([setting]), self._all)[0]
        return np.asarray(self._scale**2 * (prior - self._known[:, setting] @ self._known))

    def expect_reading(self, setting: int) -> None:
        """Narrows the variances as a reading of it will, whatever its value."""
        shared = self.covariance_with(setting)
        row = shared / np.sqrt(max(shared[setting], 0) + self.noise) / self._scale
        self._known = np.vstack([self._known, row])


class Surface:
    """One quantity over a space. It keeps its parameters, to fit them only as the sample grows."""

    def __init__(self, space: Space, noise: float, drift: float, least_scale: float) -> None:
        """`noise` and `drift` are first guesses at standard deviations."""
        self._space, self._least_scale = space, least_scale
        self._guesses = np.array([noise, drift])
        self._offsets = np.zeros(4 + 2 * len(space.axes))
        """From the priors' centres, in spreads."""
        self._fitted_to = 0

    def belief(self, sample: Sample, *, fit: bool = True, may_stall: bool = False) -> Belief:
        centre = float(sample.values.mean())
        scale = max(float(sample.values.std()), self._least_scale)
        sample = replace(sample, values=(sample.values - centre) / scale)
        disturbances = 2 * np.log(self._guesses / scale)
        prior = np.array([_AMPLITUDE, _OWN, *disturbances, *[_WEIGHT] * 2 * len(self._space.axes)])

        def kernel(offsets: Floats) -> _Kernel:
            return _Kernel(self._space, prior + _SPREAD * offsets)

        def cost(offsets: Floats) -> tuple[float, Floats]:
            misfit, slope = _misfit(kernel(offsets), sample)
            return misfit + float(offsets @ offsets) / 2, slope * _SPREAD + offsets

        if may_stall:
            sample = replace(sample, stalls=_stalls(kernel(self._offsets), sample))
        if fit and len(sample.values) >= _REFIT_AFTER_GROWTH * self._fitted_to:
            bounds = [(-_MOST_SPREADS, _MOST_SPREADS)] * len(prior)
            options = {"maxfun": _MOST_EVALUATIONS, "ftol": 1e-4}
            best = minimize(cost, self._offsets, jac=True, bounds=bounds, options=options)
            self._offsets, self._fitted_to = best.x, len(sample.values)
        return Belief(kernel(self._offsets), sample, centre, scale)


def _root(parts: list[Floats], sample: Sample) -> Floats:
    return np.asarray(cholesky(sum(parts) + sample.stalls * np.eye(len(sample.values)), lower=True))


def _stalls(kernel: _Kernel, sample: Sample) -> Floats:
    """A value far below what all the others predict may have been held up, so it counts less."""
    inverse = cho_solve((_root(kernel.parts(sample), sample), True), np.eye(len(sample.values)))
    variances = 1 / np.diag(inverse)
    shortfalls = np.minimum(inverse @ sample.values * variances, 0)
    return np.asarray(np.maximum(shortfalls**2 - _USUAL_SPREADS**2 * variances, 0))


def _misfit(kernel: _Kernel, sample: Sample) -> tuple[float, Floats]:
    """The negative log likelihood, and its gradient in the parameters' logarithms."""
    parts, values = kernel.parts(sample), sample.values
    root = _root(parts, sample)
    inverse = cho_solve((root, True), np.eye(len(values)))
    pulls = inverse @ values
    excess = (inverse - np.outer(pulls, pulls)) / 2
    shared = excess * parts[0]
    by_axis = []
    for axis, factor, terms in zip(kernel.space.axes, kernel.factors, kernel.terms, strict=True):
        chosen = np.eye(len(factor))[axis.levels[sample.settings]]
        by_pair = chosen.T @ shared @ chosen / factor
        by_axis.append([(by_pair * term).sum() for term in terms])
    gradient = np.array([*((excess * part).sum() for part in parts), *np.transpose(by_axis).flat])
    return float(values @ pulls / 2 + np.log(np.diag(root)).sum()), gradient
