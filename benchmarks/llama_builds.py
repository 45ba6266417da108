"""Two real llama.cpp builds get verdicts, and a build against itself gets no difference.

A fixed design, which has the most power for a given time. Needs the builds of
docs/development.md in $LLAMA_BUILDS.
"""

import os
import sys

from benchmarks.harness import Targets, run_sweep

BUILDS = {"b9222": 9222, "again": 9222, "b5649": 5649}


def main() -> int:
    folder = os.environ["LLAMA_BUILDS"]
    backends = [
        f"+backends.{name}={{runner:llama_bench,binary:'{folder}/{build}/bin/llama-bench'}}"
        for name, build in BUILDS.items()
    ]
    tests = ["shapes=[]", "+shapes.pp={n_prompt:64}", "+shapes.tg={n_gen:32}"]
    plan = ["plan=random", "plan.min_blocks=12", "plan.max_blocks=12", "plan.tests_per_process=all"]
    rows = run_sweep("+sweep=llama", "backends=[]", *backends, *tests, *plan)["comparisons"]
    for row in rows:
        line = "{case[test]} {arm}: {speedup:.2f}× ({low:.2f}–{high:.2f}) {verdict} at {blocks}"
        print(line.format(**row))
    different = [row["arm"] for row in rows if row["verdict"] in ("faster", "slower")]
    targets = Targets()
    targets.check(
        f"the builds differ on {different.count('b5649')} tests", "any", "b5649" in different
    )
    targets.check(
        f"a build differs from itself on {different.count('again')}",
        "none",
        "again" not in different,
    )
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
