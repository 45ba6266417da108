"""Attention over 32,768 tokens against the read ceiling and NumPy, in one run."""

import sys

from benchmarks.harness import Targets, run_sweep
from benchmarks.kernel_figures import by_case, print_rows, read_pct


def main() -> int:
    result = run_sweep(
        "+sweep=decode_attention",
        "backends=[attention_numpy,attention_opencl]",
        "~vary.SCORE_TOKEN_TILE",
        "grid.tokens=32768",
        "plan.min_blocks=15",
    )
    [rows] = by_case(result)
    print_rows([rows])
    for row in result["measurements"]:
        if row["stage"]:
            print(f"  {row['arm']:18} {row['value'] * 1e6:9,.0f} µs in {row['stage']}")
    targets = Targets()
    share = read_pct(rows["attention_opencl"])
    targets.check(f"{share:.0f}% of the read ceiling", "at least 60%", share >= 60)
    whole = result["comparisons"][0]
    targets.check(f"{whole['speedup']:.1f}× NumPy", "faster", whole["verdict"] == "faster")
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
