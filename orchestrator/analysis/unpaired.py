"""Comparing values that were not measured in turns, so that no verdict can be drawn."""

import math
from collections.abc import Sequence

from orchestrator.analysis.result import Comparison, Measurement
from orchestrator.stats.critical import single_look_t
from orchestrator.stats.interval import LogInterval

_ALPHA = 0.05


def compare_unpaired(baseline: Measurement, arm: Measurement) -> Comparison:
    """The interval combines the spread of both sides, and cannot see drift between them."""
    row = Comparison(
        case=arm.case,
        baseline=baseline.arm,
        arm=arm.arm,
        metric=arm.metric,
        stage=arm.stage,
        blocks=0,
        alpha=_ALPHA,
        verdict="failed",
        stop_reason=None,
    )
    if arm.status != "ok" or not arm.value or not baseline.value:
        return row
    speedup = arm.value / baseline.value if arm.better == "higher" else baseline.value / arm.value
    half_width = math.hypot(_half_width(baseline), _half_width(arm))
    low, high = LogInterval(math.log(speedup), half_width).bounds
    found = {"verdict": "unpaired", "speedup": speedup, "low": low, "high": high}
    return row.model_copy(update=found)


def against_first(rows: Sequence[Measurement]) -> list[Comparison]:
    """The rows are those of one case."""
    baseline = next((row for row in rows if row.status == "ok"), None)
    return [compare_unpaired(baseline, row) for row in rows if baseline and row is not baseline]


def spread(row: Measurement) -> float | None:
    """As a share of the value: half of a sweep's interval, or a foreign file's deviation."""
    if row.value and row.low and row.high:
        return (row.high - row.low) / 2 / row.value
    return row.stddev / row.value if row.value and row.stddev is not None else None


def are_tied(one: Measurement, other: Measurement, margin: float) -> bool:
    """Their values differ by no more than the margin, or than their spreads together."""
    smaller, larger = sorted((one.value or 1, other.value or 1))
    return larger / smaller - 1 <= max(margin, (spread(one) or 0) + (spread(other) or 0))


def _half_width(row: Measurement) -> float:
    if row.low and row.high:
        return math.log(row.high / row.low) / 2
    count = row.sample_count or 0
    if row.value and row.stddev and count > 1:
        return single_look_t(count - 1, _ALPHA) * row.stddev / row.value / math.sqrt(count)
    return math.inf
