"""How much of the change between two commits each one between them seems to have."""

from collections.abc import Sequence, Set
from statistics import median

_NEAR_AN_END = 0.25
Pair = tuple[int, int]


class Levels:
    def __init__(self, good: int, bad: int, whole: list[float]) -> None:
        """`whole` has the log speedups of the bad commit over the good one, and is added to."""
        self._good, self._bad, self._whole = good, bad, whole
        self._logs: dict[int, list[float]] = {good: [0.0], bad: whole}

    def add(self, commit: int, own: Sequence[float], whole: Sequence[float]) -> None:
        self._logs.setdefault(commit, []).extend(own)
        self._whole.extend(whole)

    def is_between(self, commit: int) -> bool:
        return _NEAR_AN_END < self._share(commit) < 1 - _NEAR_AN_END

    def is_steep(self, before: int, after: int) -> bool:
        return self._share(after) - self._share(before) > _NEAR_AN_END

    def edges(self) -> tuple[Pair, Pair]:
        """The measured commits between which it leaves the good level, and reaches the bad."""
        shares = {c: self._share(c) for c in self._logs if self._good < c < self._bad}
        moved = min((c for c in shares if shares[c] > _NEAR_AN_END), default=self._bad)
        short = max((c for c in shares if shares[c] < 1 - _NEAR_AN_END), default=self._good)
        before = max(c for c in self._logs if c < moved)
        return (before, moved), (short, min(c for c in self._logs if c > short))

    def next_candidate(self, skipped: Set[int]) -> int | None:
        """In the middle of the wider edge."""
        insides = ([c for c in range(a + 1, b) if c not in skipped] for a, b in self.edges())
        inside = max(insides, key=len)
        return inside[len(inside) // 2] if inside else None

    def _share(self, commit: int) -> float:
        logs, size = self._logs[commit], median(self._whole)
        return median(logs) / size if logs and size else 0.0
