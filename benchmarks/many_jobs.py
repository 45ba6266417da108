"""Planning, journalling, resuming and reporting 100,000 jobs, against 10,000.

The runner returns made-up timings at once, so all the time is the orchestrator's own.
"""

import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.harness import Targets
from orchestrator.cli.main import main as orchestrator
from orchestrator.plugin import Outcome, Runner
from orchestrator.runners.command.settings import CommandBackend

BLOCKS = 25
JOBS_PER_CASE = 4 * BLOCKS


class InstantRunner(Runner):
    _random = random.Random(0)

    def visit(self, case: object, arm: object) -> Outcome:
        return Outcome(samples=[self._random.lognormvariate(0, 0.05) for _ in range(5)])


def life_of_a_sweep(jobs: int, directory: Path) -> None:
    CommandBackend.RUNNER = "benchmarks.many_jobs:InstantRunner"
    plan = [f"plan.min_blocks={BLOCKS}", f"plan.max_blocks={BLOCKS}", "tracking.enabled=false"]
    grid = f"grid.size={list(range(jobs // JOBS_PER_CASE))}"
    assert orchestrator(["ab", "a {size}", "b", grid, *plan, f"hydra.run.dir={directory}"]) == 0
    journal = directory / "jobs.jsonl"
    os.truncate(journal, journal.stat().st_size * 9 // 10)
    assert orchestrator(["resume", str(directory)]) == 0
    assert orchestrator(["report", str(directory)]) == 0
    assert journal.read_bytes().count(b"\n") >= jobs


def measure(jobs: int) -> tuple[float, float]:
    """Seconds and peak GiB, in a process of its own."""
    command = [sys.executable, "-m", "benchmarks.many_jobs", str(jobs)]
    seconds, gibibytes = subprocess.check_output(command, stderr=subprocess.DEVNULL).split()
    return float(seconds), float(gibibytes)


def main() -> int:
    if sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder, Path(os.devnull).open("w") as nowhere:
            start = time.perf_counter()
            with redirect_stdout(nowhere):
                life_of_a_sweep(int(sys.argv[1]), Path(folder, "run"))
            peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            print(time.perf_counter() - start, peak_kib / 2**20)
        return 0
    (few_s, _), (many_s, peak) = measure(10_000), measure(100_000)
    targets = Targets()
    ratio = f"{many_s:.1f} s against {few_s:.1f} s, or {many_s / few_s:.1f}×"
    targets.check(ratio, "at most 12×", many_s <= 12 * few_s)
    targets.check(f"{peak:.2f} GiB", "under 1 GiB", peak < 1)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
