"""The judge of bias for servers: llama-server against its own copy, in 20 short sweeps.

Takes under 5 minutes. The model is small, so that each sweep has enough blocks for a verdict. An
argument replaces the 20. Needs the builds of docs/development.md in $LLAMA_BUILDS.
"""

import math
import os
import sys
from statistics import median

from benchmarks.harness import Targets, run_sweep

MOST_DIFFERENT = 2


def main(sweeps: str = "20") -> int:
    server = f"{{runner:llama_server,binary:'{os.environ['LLAMA_BUILDS']}/9222/bin/llama-server'}}"
    backends = ["backends=[]", f"+backends.original={server}", f"+backends.copy={server}"]
    model = [f"models.smollm2_135m.synthetic.{each}" for each in ("layers=6", "vocabulary=2048")]
    load = ["shapes=[]", "+shapes.load={n_gen:8}", "plan.budget_s=10"]
    rows = []
    for _ in range(int(sweeps)):
        [row] = run_sweep("+sweep=serve", *backends, *model, *load)["comparisons"]
        print("  {low:.3f} to {high:.3f}, {blocks} blocks: {verdict}".format(**row), flush=True)
        rows.append(row)
    different = sum(row["verdict"] in ("faster", "slower") for row in rows)
    width = median(math.sqrt(row["high"] / row["low"]) - 1 for row in rows)
    targets = Targets()
    measured = f"called different in {different} of {sweeps}; the median interval is ±{width:.1%}"
    targets.check(measured, f"at most {MOST_DIFFERENT} of 20", different <= MOST_DIFFERENT)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
