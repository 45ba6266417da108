"""How every report speaks of a metric: `1.85× as fast`, `1.85× as long`, `0.54× the memory`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from orchestrator.analysis.result import Result
from orchestrator.reports.formatting import ratio, ratio_interval
from orchestrator.spec import metrics

_SPEEDS = (metrics.SECONDS.name, metrics.TOKENS_PER_SEC.name)
_NOUNS = {
    "gpu_buffer_bytes": "GPU memory",
    metrics.SECONDS.name: "time",
    metrics.TOKENS_PER_SEC.name: "speed",
    metrics.PEAK_MEMORY.name: "memory",
    metrics.DEVICE_SECONDS.name: "device time",
    metrics.CPU_SECONDS.name: "CPU time",
    metrics.USER_SECONDS.name: "user time",
    metrics.SYSTEM_SECONDS.name: "system time",
    metrics.PEAK_VRAM.name: "GPU memory",
    metrics.BUFFER_BYTES.name: "buffer memory",
    metrics.LOAD_SECONDS.name: "load time",
    metrics.JOULES_PER_TOKEN.name: "energy",
    metrics.KL_DIVERGENCE.name: "KL divergence",
}
SERVING = {
    "ttft_seconds": "TTFT",
    "ttft_p99_seconds": "TTFT p99",
    "itl_seconds": "ITL",
    "itl_p99_seconds": "ITL p99",
    "tpot_seconds": "TPOT",
    "server_prompt_tokens_per_sec": "server's pp",
    "server_tokens_per_sec": "server's tg",
    "draft_accepted_pct": "accepted",
    "prompt_cached_pct": "cached",
}
"""The nouns of a server's metrics, which have a table of their own."""
_MOST_NAMED = 4


class Ratio(Protocol):
    """A comparison, or an overall row."""

    @property
    def speedup(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


@dataclass(frozen=True)
class Wording:
    metric: str
    unit: str
    better: str

    @property
    def is_speed(self) -> bool:
        return self.metric in _SPEEDS

    @property
    def noun(self) -> str:
        return noun_of(self.metric)

    @property
    def superlative(self) -> str:
        """Follows `is` or `are`."""
        return "the fastest" if self.is_speed else f"the best on {self.noun}"

    def verdict(self, verdict: str) -> str:
        """The stored `faster` means better, whatever the metric."""
        if self.is_speed:
            return verdict
        is_size = self.unit == "B" and self.better == "lower"
        good, bad = ("smaller", "larger") if is_size else ("better", "worse")
        return {"faster": good, "slower": bad}.get(verdict, verdict)

    def factor(self, row: Ratio) -> str:
        """`1.85×`: the number in `change`."""
        if row.speedup is None:
            return ""
        return f"{ratio(1 / row.speedup if self._inverts(row) else row.speedup)}×"

    def change(self, row: Ratio) -> str:
        if row.speedup is None:
            return ""
        if not self.is_speed:
            return f"{self.factor(row)} the {self.noun}"
        return f"{self.factor(row)} as {'long' if self._inverts(row) else 'fast'}"

    def interval(self, row: Ratio) -> str:
        """Around the number in `change`."""
        if row.speedup and row.low and row.high and self._inverts(row):
            return ratio_interval(1 / row.speedup, 1 / row.high, 1 / row.low)
        return ratio_interval(row.speedup, row.low, row.high)

    def against(self, row: Ratio, baseline: str) -> str:
        """Follows an arm's name: `takes 1.85× as long as a (interval 1.80–1.90)`."""
        if self.is_speed:
            text = f"{'takes' if self._inverts(row) else 'is'} {self.change(row)} as {baseline}"
        else:
            text = f"has {self.change(row)} of {baseline}"
        return f"{text} (interval {self.interval(row)})" if row.low else text

    def _inverts(self, row: Ratio) -> bool:
        return (row.speedup or 1) < 1 if self.is_speed else self.better == "lower"


def noun_of(metric: str) -> str:
    return _NOUNS.get(metric) or SERVING.get(metric, metric)


def wordings(result: Result) -> dict[str, Wording]:
    """By metric, the main one first."""
    kinds = dict.fromkeys((row.metric, row.unit, row.better) for row in result.measurements)
    found = {kind[0]: Wording(*kind) for kind in kinds}
    for row in result.comparisons:
        if row.metric not in found:  # in a result that was cut or edited
            found[row.metric] = Wording(row.metric, "", "lower")
    return found


def other_metrics(result: Result) -> list[Wording]:
    """A program's or a runner kind's own that have no rows, but are figures on the main one's."""
    shown = {row.metric for row in result.measurements} | _NOUNS.keys()
    return [Wording(m.name, m.unit, m.better) for m in result.metrics if m.name not in shown]


def labels(result: Result) -> dict[str, str]:
    """By arm: what to call it."""
    return {row.arm: row.shown_as for row in result.measurements}


def listed(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    """`a, b and c`, or `a, b, c and 7 more`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
