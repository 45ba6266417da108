"""The OpenCL kernels against onnxruntime, on the default cases, with the same threads."""

import sys
from statistics import geometric_mean

from benchmarks.harness import Targets, run_sweep
from benchmarks.kernel_figures import by_case, check_roofline, print_rows


def main() -> int:
    arms = "backends=[ort,opencl_tuned,ort_int8,opencl_int8]"
    result = run_sweep(
        "+sweep=gemv", arms, "baseline=ort", "plan.min_blocks=10", "plan.max_blocks=10"
    )
    cases = by_case(result)
    print_rows(cases)

    def speedup(arm: str, peer: str) -> float:
        return geometric_mean(rows[peer]["value"] / rows[arm]["value"] for rows in cases)

    targets = Targets()
    exact = speedup("opencl_tuned", "ort")
    targets.check(f"opencl_tuned is {exact:.2f}× ort", "at least 2.5×", exact >= 2.5)
    verdicts = [row["verdict"] for row in result["comparisons"] if row["arm"] == "opencl_tuned"]
    faster = verdicts.count("faster")
    targets.check(f"faster on {faster} of {len(cases)} cases", "all", faster == len(cases))
    rounded = speedup("opencl_int8", "ort_int8")
    share = geometric_mean(rows["opencl_int8"]["roofline_pct"] for rows in cases)
    targets.check(
        f"opencl_int8 is {rounded:.2f}× ort_int8, at {share:.0f}% of the read ceiling",
        "at least 1.25×, or 90%",
        rounded >= 1.25 or share >= 90,
    )
    check_roofline(targets, (row for rows in cases for row in rows.values()))
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
