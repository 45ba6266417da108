"""Settings as points, so that what one of them showed can speak for its neighbours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from orchestrator.vocabulary import Scalar, spell

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
_UNRELATED = 1e3
_FEWEST_IN_AN_ORDER = 3
_STEP_SCALE, _SLOPE_SCALE = 3.0, 15.0


@dataclass(frozen=True)
class Axis:
    levels: Indices
    """Which of its values each setting has."""
    ranks: Floats
    """Of each value: from 0 to 1, which suits 1, 2, 3 as well as 32, 64, 128. NaN for a word."""

    @cached_property
    def gaps(self) -> Floats:
        """How far apart any two of its values are."""
        gaps = np.nan_to_num(np.abs(self.ranks[:, None] - self.ranks), nan=_UNRELATED)
        return np.asarray(gaps * (1 - np.eye(len(gaps))))

    def steps_from(self, setting: int) -> Floats:
        """A step is to the next number, or to any other word."""
        gaps, step = self.gaps[self.levels[setting]], self.gaps[self.gaps > 0].min()
        return np.where(gaps == _UNRELATED, 1, np.round(gaps / step))[self.levels]

    def features(self) -> Floats:
        """For a linear model whose weights are about 1: a slope for numbers, a step for words."""
        slope = np.nan_to_num(self.ranks - 0.5)[:, None] * _SLOPE_SCALE
        steps = np.eye(len(self.ranks))[:, np.isnan(self.ranks)] * _STEP_SCALE
        return np.hstack([slope, steps])[self.levels]


class Space:
    """A setting is known by its place in the list."""

    def __init__(
        self, settings: Sequence[Mapping[str, Scalar]], usual: Sequence[Mapping[str, Scalar]] = ()
    ) -> None:
        """`usual` has for each setting its keys' first values, whose setting may be left out."""
        self.size = len(settings)
        keys = dict.fromkeys(key for setting in settings for key in setting)
        axes = (_axis([setting.get(key) for setting in settings]) for key in keys)
        self.axes = [axis for axis in axes if len(axis.ranks) > 1]
        firsts: dict[frozenset[str], Mapping[str, Scalar]] = {}
        homes = (
            firsts.setdefault(frozenset(each), {**each, **own})
            for each, own in zip_longest(settings, usual, fillvalue=dict[str, Scalar]())
        )
        self.departures = np.array(
            [len(own.items() - home.items()) for own, home in zip(settings, homes, strict=True)]
        )
        """In how many values each setting differs from the first that has the same keys."""

    @cached_property
    def features(self) -> Floats:
        constant = np.full((self.size, 1), _STEP_SCALE)
        return np.hstack([constant, *(axis.features() for axis in self.axes)])

    def steps_from(self, setting: int) -> Floats:
        return sum((axis.steps_from(setting) for axis in self.axes), np.zeros(self.size))


def _axis(column: Sequence[Scalar | None]) -> Axis:
    """None is the value of a setting that lacks the key."""
    words = [None if value is None else spell(value) for value in column]
    values = dict(zip(words, column, strict=True))
    places = {word: place for place, word in enumerate(values)}
    numbers = np.array([v if type(v) in (int, float) else np.nan for v in values.values()], float)
    known = np.unique(numbers[np.isfinite(numbers)])
    ranks = np.full(len(values), np.nan)
    if len(known) >= _FEWEST_IN_AN_ORDER:
        ranks = np.interp(numbers, known, np.linspace(0, 1, len(known)))
    return Axis(np.array([places[word] for word in words]), ranks)
