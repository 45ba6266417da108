"""Numbers as table cells."""

import math
from collections.abc import Iterable, Mapping

from orchestrator.analysis.result import Comparison
from orchestrator.vocabulary import Params, Scalar, describe


def significant(value: float | None, digits: int = 3) -> str:
    """At least this many digits, and never an exponent."""
    if value is None:
        return ""
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(decimals, 0)}f}"


def percent(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:+.1f}%" if abs(value) < 99.95 else f"{value:+.0f}%"


def ratio(value: float) -> str:
    """One more digit near 1, where the margin is."""
    return significant(value, 4 if 1 <= value < 1.2 else 3)


def speedup(row: Comparison) -> str:
    return "" if row.speedup is None else f"{ratio(row.speedup)}×"


def gain_as_speedup(gain_pct: float | None) -> str:
    return "" if gain_pct is None else f"{ratio(100 / (100 - gain_pct))}×"


def speedup_interval(row: Comparison) -> str:
    if row.low is None or row.high is None:
        return "" if row.speedup is None else "unbounded"
    return f"{ratio(row.low)}–{ratio(row.high)}"


def time_unit(seconds: Iterable[float]) -> tuple[str, float]:
    """One unit for a whole column, and the factor that converts to it."""
    shortest = min(seconds, default=1.0)
    if shortest >= 1:
        return "s", 1.0
    return ("ms", 1e3) if shortest >= 1e-3 else ("µs", 1e6)


def shared_params(cases: Iterable[Mapping[str, Scalar]]) -> Params:
    """What all cases have in common, and so needs saying only once."""
    first, *others = [*cases] or [{}]
    return {k: v for k, v in first.items() if all(case.get(k) == v for case in others)}


def case_title(case: Mapping[str, Scalar], shared: Params) -> str:
    return describe({key: value for key, value in case.items() if key not in shared})
