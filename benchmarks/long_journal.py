"""The time and size of the HTML report of 100,000 jobs, and of a run like `make run`."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import ORCHESTRATOR, Targets
from orchestrator.analysis.source import Source
from orchestrator.plugin import Outcome
from orchestrator.reports.formats import write_reports
from tests.support import scripted_run

_ARMS, _CASES, _BLOCKS = 4, 10, 1250
_SHAPES = [(4096, k) for k in (4096, 11008, 12288)] + [(n, 4096) for n in (11008, 12288, 22016)]


def like_the_default_run(path: Path) -> Source:
    """Its cases, arms and rounds, and so its charts."""
    noise = random.Random(1)

    def job(case: dict[str, int], arm: str) -> Outcome:
        size = case["n"] * case["k"]
        seconds = size * 1e-11 * (1 + int(arm[-1]))
        facts = {"flops": 2.0 * size, "bytes": size / 2, "peak_gflops": 200, "peak_gb_per_sec": 50}
        samples = [seconds * noise.lognormvariate(0, 0.05) for _ in range(5)]
        return Outcome(samples=samples, facts=facts)

    source: Source = scripted_run(
        job,
        path,
        arms=[f"arm{index}" for index in range(6)],
        cases=[{"n": n, "k": k, "symmetric": own} for n, k in _SHAPES for own in (True, False)],
        plan={"rounds": 7, "min_blocks": 20, "max_blocks": 20, "budget_s": None},
    )
    return source


def main() -> int:
    noise = random.Random(1)
    with tempfile.TemporaryDirectory() as folder:
        usual = like_the_default_run(Path(folder, "usual"))
        start = time.monotonic()
        write_reports(usual, "config")  # the first in this process, so it imports matplotlib
        usual_s = time.monotonic() - start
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
    usual_jobs = usual.runs[0].tally.job_count
    targets.check(f"{usual_jobs:,} jobs, at a run's end: {usual_s:.1f} s", "under 3 s", usual_s < 3)
    targets.check(f"{jobs:,} jobs: {seconds:.1f} s", "under 15 s", seconds < 15)
    targets.check(f"{megabytes:.2f} MB of HTML", "under 2 MB", megabytes < 2)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
