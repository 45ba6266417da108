"""The time and memory of the main job, MLflow included."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from benchmarks.harness import ORCHESTRATOR, Targets


def main() -> int:
    peak = 0
    with tempfile.TemporaryDirectory() as directory:
        start = time.monotonic()
        sweep = psutil.Popen(
            [*ORCHESTRATOR, "+sweep=gemv"], cwd=directory, stderr=subprocess.DEVNULL
        )
        while sweep.poll() is None:
            with suppress(psutil.NoSuchProcess):
                tree = [sweep, *sweep.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in tree))
            time.sleep(0.5)
        seconds = time.monotonic() - start
    targets = Targets()
    targets.check(f"exit status {sweep.returncode}", "0", sweep.returncode == 0)
    targets.check(f"{seconds:.0f} s", "at most 240 s", seconds <= 240)
    targets.check(f"{peak / 2**30:.2f} GiB in all processes", "at most 4 GiB", peak <= 4 * 2**30)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
