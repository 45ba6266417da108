"""`opencl_tuned` against onnxruntime, on the default cases, in one run with the same threads."""

import sys
from statistics import geometric_mean

from benchmarks.harness import Targets, run_sweep
from orchestrator.vocabulary import describe


def main() -> int:
    result = run_sweep("+sweep=gemv", "backends=[ort,opencl_tuned]", "baseline=ort")
    rows = result["comparisons"]
    for row in rows:
        print(f"{describe(row['case']):55} {row['speedup']:.2f}×  {row['verdict']}")
    mean = geometric_mean(row["speedup"] for row in rows)
    faster = sum(row["verdict"] == "faster" for row in rows)
    targets = Targets()
    targets.check(f"geometric mean {mean:.2f}×", "at least 2×", mean >= 2)
    targets.check(f"faster on {faster} of {len(rows)} cases", "all", faster == len(rows))
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
