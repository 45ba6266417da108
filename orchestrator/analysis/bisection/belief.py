"""Where between two commits the change probably lies. It steers the search, and proves nothing."""

import math
from bisect import bisect
from collections.abc import Sequence, Set
from itertools import accumulate, pairwise
from statistics import median

STRONG = 5.0
"""The log odds at which a candidate has been measured enough."""
_STRONGEST = 7.0
# Of a candidate against the mean of two others, as a share of the noise between two.
_NOISE_OF_THREE = math.sqrt(3) / 2
# Commits on one side still differ a little, so no single block is ever STRONG.
_LEAST_NOISE = 0.1
# Blocks are neither independent nor Cauchy's, so their odds would promise too much.
_TRUST = 0.6
_WORTH_OF_A_NEW_BUILD = 0.6


def log_odds_of_bad(
    candidate: Sequence[float], bad: Sequence[float], earlier: Sequence[float]
) -> float:
    """From each block's log speedups over the good commit. `earlier` has more of the bad one's.

    The noise is taken to be Cauchy's, so that a block which fits neither side has no say.
    """
    size = median(earlier)
    spread = _NOISE_OF_THREE * median(abs(each - size) for each in earlier)
    if not (scale := max(spread, _LEAST_NOISE * abs(size))):
        return 0.0
    offsets = (own - theirs / 2 for own, theirs in zip(candidate, bad, strict=True))
    return _TRUST * sum(
        math.log1p(((offset + size / 2) / scale) ** 2)
        - math.log1p(((offset - size / 2) / scale) ** 2)
        for offset in offsets
    )


class Belief:
    """Commits are numbered in their order. No side is ever ruled out, so the search can go back."""

    def __init__(self, good: int, bad: int) -> None:
        self._good, self._bad = good, bad
        self._logs = dict.fromkeys(range(good + 1, bad + 1), 0.0)

    def weigh(self, candidate: int, log_odds_of_bad: float) -> None:
        for commit in range(self._good + 1, candidate + 1):
            self._logs[commit] += max(-_STRONGEST, min(log_odds_of_bad, _STRONGEST))

    def acquit(self, before: int, after: int) -> None:
        for commit in range(before + 1, after + 1):
            self._logs[commit] -= 3 * _STRONGEST

    def likeliest(self, skipped: Set[int]) -> tuple[float, int, int]:
        """The chance that it lies between two commits with only skipped ones between, and those."""
        chances = self._chances_by()
        usable = (commit for commit in chances if commit not in skipped)
        return max((chances[b] - chances[a], a, b) for a, b in pairwise(usable))

    def next_candidate(self, built: Set[int], skipped: Set[int]) -> int:
        """The one that halves the chances best, for what it costs. One must be left."""
        chances, working = self._chances_by(), sorted(built - skipped)
        runs: dict[int, list[int]] = {}
        for commit in sorted(skipped):
            runs.setdefault(bisect(working, commit), []).append(commit)

        def worth(commit: int) -> float:
            split = min(chances[commit], 1 - chances[commit])
            if commit in built:
                return split
            return split * _WORTH_OF_A_NEW_BUILD * _hope(commit, runs.get(bisect(working, commit)))

        inside = range(self._good + 1, self._bad)
        return max((commit for commit in inside if commit not in skipped), key=worth)

    def _chances_by(self) -> dict[int, float]:
        """For each commit, the chance that the change has come by then."""
        most = max(self._logs.values())
        sums = list(accumulate((math.exp(log - most) for log in self._logs.values()), initial=0.0))
        return {self._good + index: each / sums[-1] for index, each in enumerate(sums)}


def _hope(commit: int, broken: Sequence[int] | None) -> float:
    """That it works. Broken commits come in runs, so each failure sends the next try further."""
    if not broken:
        return 1.0
    gap, span = min(abs(commit - each) for each in broken), broken[-1] - broken[0] + 1
    return gap / (gap + span) / (4 if broken[0] < commit < broken[-1] else 1)
