"""mul_mat_int8 against a native ggml, which repacks its weights where that is faster."""

import sys
from statistics import geometric_mean

from benchmarks.harness import Targets, run_sweep
from benchmarks.kernel_figures import by_case, check_roofline, print_rows, speedups_of

# Both round x to the same numbers, and add the products in float32, each in its own order.
_ORDER_OF_SUMS = 1.001


def main(overrides: list[str]) -> int:
    result = run_sweep("+sweep=mul_mat_int8", *overrides)
    cases, speedups = by_case(result), speedups_of(result, "mul_mat_int8")
    print_rows(cases)
    targets = Targets()
    for rows, speedup in zip(cases, speedups, strict=True):
        own = rows["mul_mat_int8"]
        error = own["relative_error"] / rows["mul_mat_ggml"]["relative_error"]
        targets.check(
            f"{own['case']['type']}, batch {own['case']['m']}: {speedup:.2f}× ggml, "
            f"{own['roofline_pct']:.0f}% of its ceiling, {error:.4f} of ggml's error",
            "level or 90%, and no larger an error",
            (speedup >= 1 or own["roofline_pct"] >= 90) and error <= _ORDER_OF_SUMS,
        )
    overall = geometric_mean(speedups)
    targets.check(f"{overall:.2f}× ggml over all", "at least 1.15×", overall >= 1.15)
    check_roofline(targets, (row for rows in cases for row in rows.values()))
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
