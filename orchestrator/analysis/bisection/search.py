"""Which commits to measure next, and what has been shown. docs/bisect.md explains the method.

Only a test can name a commit: fresh blocks of two commits, with a share of α that was fixed before
its first block. The steps of the search between tests only choose what is worth testing.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple, Self

from orchestrator.analysis.bisection.belief import STRONG, Belief, log_odds_of_bad
from orchestrator.analysis.bisection.levels import Levels
from orchestrator.journal.records import Finding, Purpose, Step
from orchestrator.stats.median import MedianInterval, median_interval

_SHARE_OF_THE_ENDS = 0.25
_LIKELY_ENOUGH = 0.9
_MOST_CHANGES = 5
_MOST_ACQUITTALS = 3
_MOST_SKIPS = 32
_STEPS_PER_HALVING = 4
# A part of the whole change that is smaller than this is not looked for.
_LEAST_PART = 0.1
# Blocks, in units of what it took to tell the ends apart.
_PATIENCE_IN_SEARCH = 2
_PATIENCE_IN_TESTS = 4


@dataclass
class Readings:
    """For each block of a step, log speedups over its first commit."""

    last: list[float] = field(default_factory=list)
    middle: list[float] = field(default_factory=list)
    variance_floor: float = 0.0
    failed: set[int] = field(default_factory=set)

    @classmethod
    def of_a_refused_candidate(cls, step: Step) -> Self:
        return cls(failed=set(step.commits[1:-1]))

    def interval(self, step: Step) -> MedianInterval:
        return median_interval(self.last, step.alpha, self.variance_floor)


Measure = Callable[[int, Callable[[Readings], bool]], Readings]
"""Runs the step of this number until its readings are enough, a commit fails or a limit is met."""


class _Change(NamedTuple):
    """What a test has shown."""

    step: int
    before: int
    after: int
    blocks: int
    logs: list[float]
    """Its own, and those of the search steps between its commits."""


def alpha_of_the_ends(alpha: float, subjects: int) -> float:
    return alpha * _SHARE_OF_THE_ENDS / subjects


@dataclass
class Search:
    commits: int
    subjects: int
    alpha: float
    margin: float
    precision: float | None
    measure: Measure
    steps: list[Step] = field(default_factory=list)
    """It grows. Those of an earlier start are asked for again, and keep their share of α."""

    def __post_init__(self) -> None:
        self._subject = 0
        self._sign = -1
        self._least = math.log1p(self.margin)
        self._built: set[int] = set()
        self._skipped: set[int] = set()
        self._asked: Counter[tuple[int, ...]] = Counter()

    def run(self) -> Finding:
        ends = list(filter(None, map(self._test_ends, range(self.subjects))))
        if not ends:
            return Finding()
        # The largest loss, or else the largest gain.
        whole = max(ends, key=lambda each: (median(each.logs) < 0, abs(median(each.logs))))
        self._subject = self.steps[whole.step].subject
        self._sign = 1 if median(whole.logs) > 0 else -1
        self._least = max(self._least, _LEAST_PART * self._size(whole))
        found: list[_Change] = []
        waiting = [whole]
        while waiting and len(found) + len(waiting) < _MOST_CHANGES:
            outer = max(waiting, key=self._size)
            waiting.remove(outer)
            found.append(inner := self._narrow(outer))
            if self._skipped.issuperset(range(inner.before + 1, inner.after)):
                waiting += self._rest(outer, inner)
        changes = sorted([*found, *waiting], key=self._size, reverse=True)
        return Finding(ends=whole.step, changes=[change.step for change in changes])

    def _size(self, change: _Change) -> float:
        return self._sign * median(change.logs)

    def _narrow(self, outer: _Change) -> _Change:
        """The shortest part of it that a test confirms, which may be the whole."""
        good, bad = outer.before, outer.after
        belief, levels = Belief(good, bad), Levels(good, bad, outer.logs)
        steps_left = _STEPS_PER_HALVING * (bad - good).bit_length()
        acquitted, most_skipped = 0, len(self._skipped) + _MOST_SKIPS
        while self._skipped.isdisjoint((good, bad)):
            chance, before, after = belief.likeliest(self._skipped)
            if (before, after) == (good, bad):
                break
            if chance >= _LIKELY_ENOUGH:
                if change := self._test("confirm", before, after, outer):
                    return change
                if self._skipped.isdisjoint((before, after)):
                    belief.acquit(before, after)
                    acquitted += 1
            elif len(self._skipped) >= most_skipped:
                return self._by_levels(outer, levels, tries=0)
            else:
                candidate = belief.next_candidate(self._built, self._skipped)
                if (log_odds := self._place(candidate, outer, levels, STRONG)) is not None:
                    # One that stays between the ends has a part of the change. The rest is later.
                    has_a_part = abs(log_odds) < STRONG and levels.is_between(candidate)
                    belief.weigh(candidate, STRONG if has_a_part else log_odds)
                    steps_left -= 1
            if acquitted >= _MOST_ACQUITTALS or not steps_left:
                return self._by_levels(outer, levels, tries=2 * (bad - good).bit_length())
        return outer

    def _by_levels(self, outer: _Change, levels: Levels, tries: int) -> _Change:
        """Where no one step fits: finds where the change begins and ends, and tests those."""
        for _ in range(tries):
            candidate = levels.next_candidate(self._skipped)
            if candidate is not None and self._skipped.isdisjoint((outer.before, outer.after)):
                self._place(candidate, outer, levels, math.inf)
        start, end = levels.edges()
        steep = [pair for pair in (start, end) if tries and levels.is_steep(*pair)]
        sharp = [(a, b) for a, b in steep if self._skipped.issuperset(range(a + 1, b))]
        for pair in dict.fromkeys([*sharp, (start[0], end[1])]):
            if pair != (outer.before, outer.after) and (own := self._test("confirm", *pair, outer)):
                return own
        return outer

    def _place(self, candidate: int, outer: _Change, levels: Levels, sure: float) -> float | None:
        """The log odds that it is bad, or None if a commit failed."""

        def log_odds(readings: Readings) -> float:
            return log_odds_of_bad(readings.middle, readings.last, outer.logs)

        own = self._ask(
            self._step("search", outer.before, candidate, outer.after),
            lambda r: len(r.last) >= _PATIENCE_IN_SEARCH * outer.blocks or abs(log_odds(r)) >= sure,
        )
        if own.failed:
            return None
        answer = log_odds(own)
        levels.add(candidate, own.middle, own.last)
        return answer

    def _rest(self, outer: _Change, inner: _Change) -> list[_Change]:
        """The changes before and after it, unless it accounts for the whole."""
        left, others = self._size(outer) - self._size(inner), []
        for before, after in ((outer.before, inner.before), (inner.after, outer.after)):
            is_open = before < after and left > self._least / 2
            if is_open and (other := self._test("rest", before, after, outer)):
                others.append(other)
                left -= self._size(other)
        return others

    def _test_ends(self, subject: int) -> _Change | None:
        self._subject = subject
        number = self._step("ends", 0, self.commits - 1)
        step = self.steps[number]

        def is_enough(readings: Readings) -> bool:
            interval = readings.interval(step)
            clear = any(self._is_clear(interval.times(sign)) for sign in (-1, 1))
            return clear or interval.verdict(self.margin) == "same"

        own = self.measure(number, is_enough)
        if own.failed or own.interval(step).verdict(self.margin) in ("same", "undecided"):
            return None
        return _Change(number, 0, self.commits - 1, len(own.last), own.last.copy())

    def _test(self, purpose: Purpose, before: int, after: int, outer: _Change) -> _Change | None:
        """None unless they differ in the way that the ends do."""
        number = self._step(purpose, before, after)
        step, patience = self.steps[number], _PATIENCE_IN_TESTS * len(outer.logs)
        widest = 2 * math.log1p(self.precision) if self.precision else math.inf

        def is_enough(readings: Readings) -> bool:
            size = readings.interval(step).times(self._sign)
            if self._is_clear(size):
                return purpose == "rest" or size.high - size.low <= widest
            is_hopeless = len(readings.last) >= patience and size.centre <= self._least
            return is_hopeless or size.high <= self._least

        own = self._ask(number, is_enough)
        if own.failed or own.interval(step).times(self._sign).verdict(self.margin) != "faster":
            return None
        return _Change(number, before, after, len(own.last), own.last.copy())

    def _is_clear(self, size: MedianInterval) -> bool:
        """At the first verdict, an interval still reaches down to nothing, and says little."""
        edge = math.log1p(self.margin)
        return size.centre > edge and size.low > min(edge, size.centre / 2)

    def _ask(self, number: int, is_enough: Callable[[Readings], bool]) -> Readings:
        own = self.measure(number, is_enough)
        self._skipped |= own.failed
        self._built.update(self.steps[number].commits)
        return own

    def _step(self, purpose: Purpose, *commits: int) -> int:
        """Its number. A search step is new each time, and a pair is only ever tested once."""
        self._asked[commits] += 1
        key = self._subject, commits
        earlier = [n for n, step in enumerate(self.steps) if (step.subject, step.commits) == key]
        if (index := self._asked[commits] - 1 if purpose == "search" else 0) < len(earlier):
            return earlier[index]
        alpha = 0.0
        if purpose == "ends":
            alpha = alpha_of_the_ends(self.alpha, self.subjects)
        elif purpose != "search":  # a half, a sixth, a twelfth...: never more than the whole
            nth = 1 + sum(step.purpose in ("confirm", "rest") for step in self.steps)
            alpha = self.alpha * (1 - _SHARE_OF_THE_ENDS) / (nth * (nth + 1))
        self.steps.append(
            Step(purpose=purpose, subject=self._subject, commits=commits, alpha=alpha)
        )
        return len(self.steps) - 1
