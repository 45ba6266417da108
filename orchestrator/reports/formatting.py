"""Numbers as table cells."""

import json
import math
from collections.abc import Iterable, Mapping

from orchestrator.analysis.result import Measurement
from orchestrator.vocabulary import Params, Scalar, describe, spell

# amdgpu's gttsize is in MiB, and ttm's pages_limit in pages.
_BYTES_PER_UNIT = {"_bytes": 1, "model_size": 1, "gttsize": 2**20, "pages_limit": 4096}
_BARS = "▁▂▃▄▅▆▇█"


def significant(value: float | None, digits: int = 3) -> str:
    """At least this many digits, and never an exponent."""
    if value is None:
        return ""
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(decimals, 0)}f}"


def percent(value: float | None) -> str:
    if value is None:
        return ""
    if abs(value) < 0.05:
        return "0.0%"
    return f"{value:+.1f}%" if abs(value) < 99.95 else f"{value:+.0f}%"


def share_text(share: float | None) -> str:
    """A margin or an error rate, with the digits that it was given: `2%`, `0.5%`."""
    return f"{100 * (share or 0):g}%"


def bar(share: float) -> str:
    """A character of a sparkline, from 0 to 1."""
    return _BARS[min(int(share * len(_BARS)), len(_BARS) - 1)]


def ratio(value: float) -> str:
    """One more digit near 1, where the margin is."""
    return significant(value, 4 if 1 <= value < 1.2 else 3)


def gain_as_speedup(gain_pct: float | None) -> str:
    return "" if gain_pct is None else f"{ratio(100 / (100 - gain_pct))}×"


def ratio_interval(estimate: float | None, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return "" if estimate is None else "unbounded"
    if high > 1000 * low:
        return "very wide"
    if high > 2 * low:
        return f"{significant(low, 2)}–{significant(high, 2)}"
    decimals = max(len(ratio(end).partition(".")[2]) for end in (low, estimate or low))
    return f"{low:,.{decimals}f}–{high:,.{decimals}f}"


def time_unit(seconds: Iterable[float]) -> tuple[str, float]:
    """One unit for a whole column, and the factor that converts to it."""
    shortest = min(seconds, default=1.0)
    if shortest >= 1:
        return "s", 1.0
    return ("ms", 1e3) if shortest >= 1e-3 else ("µs", 1e6)


def scaled_unit(unit: str, values: Iterable[float]) -> tuple[str, float]:
    """What to show these values in, and the factor that converts to it."""
    if unit == "s":
        return time_unit(values)
    if unit == "B" and (smallest := min(values, default=2**20)) >= 2**10:
        return ("MiB", 2.0**-20) if smallest >= 2**20 else ("KiB", 2.0**-10)
    return unit, 1.0


def display_unit(unit: str, rows: Iterable[Measurement]) -> tuple[str, float]:
    """For the rows of this unit."""
    return scaled_unit(unit, (row.value for row in rows if row.unit == unit and row.value))


def whole_seconds(guess: float) -> int:
    """Rounded up, to two digits."""
    step: int = 10 ** max(len(str(int(guess))) - 2, 0)
    return step * math.ceil(guess / step)


def quantity(row: Measurement, digits: int = 3) -> str:
    """A value with a unit of its own."""
    unit, factor = display_unit(row.unit, [row])
    return f"{significant(row.value * factor, digits)} {unit}".rstrip() if row.value else ""


def fact(key: str, value: object, digits: int = 4) -> str:
    """A setting of the machine or the config, with sizes in GiB."""
    if value is None:
        return "(unset)"
    text = spell(value) if isinstance(value, Scalar) else json.dumps(value, ensure_ascii=False)
    factor = next((size for end, size in _BYTES_PER_UNIT.items() if key.endswith(end)), None)
    if factor is None or not (text.isdecimal() and len(text) < 20):
        return text
    size = int(text) * factor
    unit, shift = ("GiB", 30) if size >= 2**27 else ("MiB", 20) if size >= 2**20 else ("KiB", 10)
    scaled = f"{float(f'{size / 2**shift:.{digits}g}'):.15g} {unit}"
    return scaled if factor == 1 else f"{text} ({scaled})"


def shared_params(cases: Iterable[Mapping[str, Scalar]]) -> Params:
    """What all cases have in common, and so needs saying only once."""
    first, *others = [*cases] or [{}]
    return {k: v for k, v in first.items() if all(case.get(k) == v for case in others)}


def case_title(case: Mapping[str, Scalar], shared: Params) -> str:
    return describe({key: value for key, value in case.items() if key not in shared})


def joined(*names: str | None) -> str:
    """Those that there are, as one title."""
    return " · ".join(filter(None, names))


def status_text(status: str) -> str:
    return status.replace("_", " ")
