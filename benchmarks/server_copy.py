"""The judge of bias for servers: llama-server against its own copy, in 20 short sweeps.

Takes under 5 minutes. The model is small, so that each sweep has enough blocks for a verdict. An
argument replaces the 20. Needs the builds of docs/development.md in $LLAMA_BUILDS.
"""

import math
import os
import sys
from statistics import median

from benchmarks.harness import Targets, run_sweep
from orchestrator.stats.rounds import fewest_loadings

MOST_DIFFERENT = 2
FEWEST_BLOCKS = fewest_loadings(0.05)


def main(sweeps: str = "20") -> int:
    server = f"{{runner:llama_server,binary:'{os.environ['LLAMA_BUILDS']}/9222/bin/llama-server'}}"
    backends = ["backends=[]", f"+backends.original={server}", f"+backends.copy={server}"]
    model = [f"models.smollm2_135m.synthetic.{each}" for each in ("layers=4", "vocabulary=2048")]
    load = ["shapes=[]", "+shapes.load={n_gen:8}", "plan.budget_s=9"]
    rows, widths = [], []
    for _ in range(int(sweeps)):
        [row] = run_sweep("+sweep=serve", *backends, *model, *load)["comparisons"]
        rows.append(row)
        widths.append(math.sqrt(row["high"] / row["low"]) - 1 if row["low"] else math.inf)
        print(f"  ±{widths[-1]:.1%} after {row['blocks']} blocks: {row['verdict']}", flush=True)
    different = sum(row["verdict"] in ("faster", "slower") for row in rows)
    blocks = median(row["blocks"] for row in rows)
    targets = Targets()
    targets.check(
        f"called different in {different} of {sweeps}, with a median interval of "
        f"±{median(widths):.1%} after {blocks:g} blocks",
        f"at most {MOST_DIFFERENT} of 20, with the {FEWEST_BLOCKS} blocks that a verdict waits for",
        different <= MOST_DIFFERENT and blocks >= FEWEST_BLOCKS,
    )
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
