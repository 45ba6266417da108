"""The seconds of `+sweep=llama` that are not timed, with a process for each test and as shipped.

About 80 s. Needs $LLAMA_BUILDS. An argument is the number of blocks.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import ORCHESTRATOR, Targets, seconds_of
from orchestrator.llama_output.names import parse_test

TESTS = ["shapes=[]", "+shapes.pp={n_prompt:32}", "+shapes.tg={n_gen:2}", "+grid.n_depth=[0,256]"]


def untimed(blocks: int, *overrides: str) -> tuple[float, int]:
    """Seconds, and processes."""
    plan = ["plan=random", f"plan.min_blocks={blocks}", "plan.min_time_s=0", *overrides]
    with tempfile.TemporaryDirectory() as run:
        own = ["tracking.enabled=false", f"hydra.run.dir={run}"]
        seconds_of([*ORCHESTRATOR, "+sweep=llama", *TESTS, *plan, *own])
        seconds = 0.0
        for job in map(json.loads, Path(run, "jobs.jsonl").read_text().splitlines()):
            tokens = sum((parse_test(job["case"]["test"]) or ())[:2])
            seconds += job["elapsed_s"] - sum(tokens / speed for speed in job["samples"])
        return seconds, len(list(Path(run, "logs").glob("*.command.txt")))


def main(blocks: int) -> int:
    os.environ["PATH"] = f"{os.environ['LLAMA_BUILDS']}/9222/bin:{os.environ['PATH']}"
    before, loads_before = untimed(blocks, "plan.tests_per_process=one")
    after, loads = untimed(blocks)
    targets = Targets()
    targets.check(
        f"{after:.1f} s untimed in {loads} processes",
        f"under the {before:.1f} s in {loads_before} of a process for each test",
        after < before,
    )
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 6))
