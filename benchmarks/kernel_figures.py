"""Reading and printing the result of a kernel sweep."""

from collections.abc import Iterable
from typing import Any

from benchmarks.harness import Targets
from orchestrator.vocabulary import case_key, describe

Rows = dict[str, dict[str, Any]]


def by_case(result: dict[str, Any]) -> list[Rows]:
    """Each case's measurements of the whole, by arm."""
    cases: dict[str, Rows] = {}
    for row in result["measurements"]:
        if row["stage"] is None:
            assert row["status"] == "ok", row
            cases.setdefault(case_key(row["case"]), {})[row["arm"]] = row
    return list(cases.values())


def speedups_of(result: dict[str, Any], arm: str) -> list[float]:
    """Over the baseline, in the order of `by_case`."""
    rows = (row for row in result["comparisons"] if row["arm"] == arm and row["stage"] is None)
    speedups = {case_key(row["case"]): row["speedup"] for row in rows}
    return [speedups[case_key(rows[arm]["case"])] for rows in by_case(result)]


def read_pct(row: dict[str, Any]) -> float:
    return float(100 * row["gb_per_sec"] / row["peak_gb_per_sec"])


def check_roofline(targets: Targets, rows: Iterable[dict[str, Any]]) -> None:
    top = max(row["roofline_pct"] for row in rows)
    targets.check(f"the highest share of a ceiling is {top:.0f}%", "at most 105%", top <= 105)


def print_rows(cases: list[Rows]) -> None:
    for rows in cases:
        print(describe(next(iter(rows.values()))["case"]))
        for arm, row in rows.items():
            print(
                f"  {arm:18} {row['value'] * 1e6:9,.0f} µs"
                f" {row['gb_per_sec']:5.1f} of {row['peak_gb_per_sec']:.1f} GB/s"
                f" {row['gflops']:6.1f} of {row['peak_gflops']:.0f} GFLOPS"
            )
