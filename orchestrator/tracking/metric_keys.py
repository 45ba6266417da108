"""A key of its own for each metric, whatever a program has called it."""

import itertools
import re
from collections.abc import Iterable

from orchestrator.tracking.text import legal_key

_FIXED = (
    *("speedup", "speedup_low", "speedup_high", "rank", "microseconds", "blocks", "sample_count"),
    *("drift_pct", "opening_gain_pct", "closing_gain_pct"),
)
_SUFFIXES = ("", "_low", "_high", "_stddev")
_AS_A_PREFIX = re.compile(rf"^({'|'.join(('samples', 'warmup', *_FIXED))})\.")
_LONGEST = 100  # a key may hold a metric, an arm and a few words


class MetricKeys:
    """Of two names that MLflow would spell alike, the one asked for later gets a number."""

    def __init__(self, names: Iterable[str], fixed: Iterable[str] = _FIXED) -> None:
        self._keys: dict[str, str] = {}
        self._taken = set(fixed)
        for name in names:
            self.of(name)

    def of(self, name: str) -> str:
        if name not in self._keys:
            stem = _AS_A_PREFIX.sub(r"\1_", legal_key(name)[:_LONGEST]) or "_"
            choices = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
            self._keys[name] = next(key for key in choices if self._taken.isdisjoint(_family(key)))
            self._taken.update(_family(self._keys[name]))
        return self._keys[name]


def _family(key: str) -> list[str]:
    return [key + suffix for suffix in _SUFFIXES]
