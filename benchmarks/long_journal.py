"""The time and size of the HTML report of a journal of 100,000 jobs."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import ORCHESTRATOR, Targets
from tests.support import scripted_run

_ARMS, _CASES, _BLOCKS = 4, 10, 1250


def main() -> int:
    noise = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        source = scripted_run(
            lambda case, arm: [noise.lognormvariate(0, 0.05) for _ in range(5)],
            Path(folder, "run"),
            arms=[f"arm{index}" for index in range(_ARMS)],
            cases=[{"size": size} for size in range(_CASES)],
            plan={"min_blocks": _BLOCKS, "max_blocks": _BLOCKS, "budget_s": None},
        )
        jobs = sum(1 for _ in source.runs[0].jobs())
        start = time.monotonic()
        command = [*ORCHESTRATOR, "report", str(source.path), "--format=html"]
        megabytes = len(subprocess.run(command, capture_output=True, check=True).stdout) / 1e6
        seconds = time.monotonic() - start
    targets = Targets()
    targets.check(f"{jobs:,} jobs: {seconds:.1f} s", "under 15 s", seconds < 15)
    targets.check(f"{megabytes:.2f} MB of HTML", "under 2 MB", megabytes < 2)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
