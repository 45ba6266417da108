"""The mul_mat kernels against the read ceiling and float32 BLAS, in one run."""

import sys

from benchmarks.harness import Targets, run_sweep
from benchmarks.kernel_figures import by_case, print_rows, read_pct


def main() -> int:
    generation = run_sweep("+sweep=mul_mat", "grid.m=1", "plan.min_blocks=10", "plan.max_blocks=10")
    prompts = run_sweep("+sweep=mul_mat", "grid.m=512", "plan.max_blocks=3")
    cases = by_case(generation) + by_case(prompts)
    print_rows(cases)
    targets = Targets()
    for rows in cases:
        own = rows["mul_mat_opencl"]
        name = f"{own['case']['type']}, batch {own['case']['m']}"
        speedup = rows["mul_mat_blas"]["value"] / own["value"]
        if own["case"]["m"] > 1:
            targets.check(f"{name}: {speedup:.0%} of BLAS", "at least 70%", speedup >= 0.7)
        elif own["case"]["type"].startswith("q4"):
            targets.check(f"{name}: {speedup:.2f}× BLAS", "at least 3×", speedup >= 3)
        else:
            share = read_pct(own)
            least = 85 if own["case"]["type"] == "f32" else 80
            measured = f"{name}: {share:.0f}% of the read ceiling"
            targets.check(measured, f"at least {least}%", share >= least)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
