"""Attention over 32,768 tokens against the read ceiling, ggml and NumPy, in one run."""

import sys

from benchmarks.harness import Targets, run_sweep
from benchmarks.kernel_figures import by_case, print_rows, read_pct


def main() -> int:
    result = run_sweep(
        "+sweep=decode_attention",
        "backends=[attention_ggml,attention_numpy,attention_opencl]",
        "baseline=attention_ggml",
        "~vary.SCORE_TOKEN_TILE",
        "grid.tokens=32768",
        "plan.min_blocks=15",
        "plan.budget_s=40",
    )
    [rows] = by_case(result)
    print_rows([rows])
    for row in result["measurements"]:
        if row["stage"]:
            print(f"  {row['arm']:18} {row['value'] * 1e6:9,.0f} µs in {row['stage']}")
    targets = Targets()
    share = read_pct(rows["attention_opencl"])
    targets.check(f"{share:.0f}% of the read ceiling", "at least 65%", share >= 65)
    own = (row for row in result["comparisons"] if row["arm"] == "attention_opencl")
    [whole] = (row for row in own if row["stage"] is None)
    targets.check(f"{whole['speedup']:.1f}× ggml", "faster", whole["verdict"] == "faster")
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
