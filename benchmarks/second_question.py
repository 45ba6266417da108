"""How soon `report` sets one arm against another, in a run shaped like that of `+sweep=gemv`."""

import random
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.harness import ORCHESTRATOR, Targets, seconds_of
from orchestrator.runners.outcome import Outcome
from tests.support import scripted_run

_ARMS, _CASES, _BLOCKS, _ROUNDS = 6, 12, 28, 5
_QUESTION = ("--baseline=arm5", "--only=arm3", "--skip=size=[0-5]")


def main() -> int:
    noise = random.Random(1)

    def visit(case: object, arm: str) -> Outcome:
        samples = [noise.lognormvariate(-7, 0.05) for _ in range(7)]
        facts = {"flops": 3e7, "bytes": 1e7, "launches": 1.0, "relative_error": 1e-6}
        return Outcome(samples=samples, series={"device_seconds": samples}, facts=facts)

    with tempfile.TemporaryDirectory() as folder:
        source = scripted_run(
            visit,
            Path(folder, "run"),
            arms=[f"arm{index}" for index in range(_ARMS)],
            cases=[{"size": size} for size in range(_CASES)],
            plan={"max_blocks": _BLOCKS, "rounds": _ROUNDS, "precision": 1e-6, "budget_s": None},
        )
        command = [*ORCHESTRATOR, "report", str(source.path), *_QUESTION]
        seconds = median(seconds_of(command) for _ in range(7))
    targets = Targets()
    jobs = source.runs[0].tally.job_count
    targets.check(f"{jobs:,} jobs: {seconds:.2f} s", "under 1 s", seconds < 1)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
