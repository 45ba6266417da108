"""Arms that differ in quality, and the one to run in each amount of memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.reports.formatting import case_title, shared_params
from orchestrator.reports.rows import Row, rows_by_case
from orchestrator.vocabulary import Params, case_key

_OF_A_TEST = ("test", "concurrency", "rate")
# What runs out first is the GPU's memory, if every arm is on one. A process's peak leaves that out.
_MEMORIES = {
    "peak_vram_bytes": "GPU memory",
    "gpu_buffer_bytes": "GPU buffers",
    "peak_memory_bytes": "memory",
    "buffer_bytes": "buffers",
}
_SAME_MEMORY = 1.02
_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Option:
    rows: Sequence[Row]
    """One for each test."""
    memory: float | None
    """The most that any of them took."""

    @property
    def first(self) -> Measurement:
        return self.rows[0].measurement

    @property
    def name(self) -> str:
        return self.rows[0].name

    @property
    def divergence(self) -> float | None:
        return self.first.figures.get("kl_divergence")

    @property
    def error(self) -> float:
        return self.first.figures.get("kl_divergence_error", 0.0)

    @property
    def is_lossy(self) -> bool:
        return "kl_tokens" in self.first.figures

    @property
    def speed(self) -> float:
        return geometric_mean(row.measurement.value or 1 for row in self.rows)

    def is_as_faithful_as(self, other: "Option") -> bool:
        gap = (self.divergence or 0) - (other.divergence or 0)
        return gap <= _STANDARD_ERRORS * math.hypot(self.error, other.error)

    def is_shown_faster_than(self, other: "Option") -> bool:
        """On some test, and slower on none."""
        pairs = [(_bounds(a), _bounds(b)) for a, b in zip(self.rows, other.rows, strict=True)]
        return any(a[0] > b[1] for a, b in pairs) and not any(b[0] > a[1] for a, b in pairs)


@dataclass(frozen=True)
class Menu:
    """The arms that worked on all of the cases that differ only in their test."""

    title: str
    tests: Sequence[str]
    memory_noun: str
    options: Sequence[Option]
    """The largest first."""

    @property
    def ladder(self) -> list[Option]:
        """From the smallest up: each is more faithful than the last, or as faithful and faster."""
        known = [each for each in self.options if each.memory and each.divergence is not None]
        rungs: list[Option] = []
        for room in sorted(_SAME_MEMORY * (each.memory or 0) for each in known):
            fitting = [each for each in known if (each.memory or 0) <= room]
            closest = min(fitting, key=lambda each: each.divergence or 0)
            best = max((o for o in fitting if o.is_as_faithful_as(closest)), key=lambda o: o.speed)
            last = rungs[-1] if rungs else None
            if not last or not last.is_as_faithful_as(closest) or best.is_shown_faster_than(last):
                rungs = [each for each in rungs if (each.memory or 0) < (best.memory or 0)] + [best]
        return rungs if any(each.is_lossy for each in known) else []


def menus(result: Result) -> list[Menu]:
    """None unless arms have models of their own, or a divergence. A search makes its own choice."""
    rows = result.measurements
    differ = len({row.model for row in rows}) > 1 or any("kl_tokens" in r.figures for r in rows)
    if result.tunings or not differ:
        return []
    shared = shared_params(row.case for row in rows)
    families: dict[str, tuple[Params, list[list[Row]]]] = {}
    for case in rows_by_case(result):
        rest = {k: v for k, v in case[0].measurement.case.items() if k not in _OF_A_TEST}
        main = [row for row in case if row.measurement.metric == rows[0].metric]
        working = [row for row in main if row.measurement.status == "ok"]
        if own := [row for row in working if not (row.is_further or row.measurement.stage)]:
            families.setdefault(case_key(rest), (rest, []))[1].append(own)
    found = (_menu(case_title(rest, shared), cases) for rest, cases in families.values())
    return [menu for menu in found if menu.options]


def _menu(title: str, cases: Sequence[Sequence[Row]]) -> Menu:
    by_arm: dict[str, list[Row]] = {}
    for row in (row for case in cases for row in case):
        by_arm.setdefault(row.measurement.arm, []).append(row)
    arms = [rows for rows in by_arm.values() if len(rows) == len(cases)]
    figures = [row.measurement.figures for rows in arms for row in rows]
    has_gpu = any(own.keys() & {"gpu_buffer_bytes", "peak_vram_bytes"} for own in figures)
    names = (name for name in _MEMORIES if not (has_gpu and name == "peak_memory_bytes"))
    name = next((name for name in names if all(name in own for own in figures)), "")
    options = [
        Option(rows, max(row.measurement.figures[name] for row in rows) if name else None)
        for rows in arms
    ]
    params = [case[0].measurement.case for case in cases]
    common = shared_params(params) | {"test": ""}
    tests = [f"{own.get('test', '')} {case_title(own, common)}".strip() for own in params]
    options.sort(key=lambda each: -(each.memory or 0))
    return Menu(title, tests, _MEMORIES.get(name, "memory"), options)


def _bounds(row: Row) -> tuple[float, float]:
    """Of its speedup over the baseline."""
    compared: Comparison | None = row.comparison
    return (compared.low or 0, compared.high or math.inf) if compared else (1, 1)
