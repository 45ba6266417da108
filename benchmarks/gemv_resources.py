"""The time and memory of the main job, MLflow included."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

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
        [result] = Path(directory).glob("outputs/*/*/result.json")
        comparisons = json.loads(result.read_text())["comparisons"]
    blocks = sorted(row["blocks"] for row in comparisons)
    large = [row for row in comparisons if not 0.5 < row["speedup"] < 2]
    decided = sum(row["verdict"] in ("faster", "slower") for row in large)
    targets = Targets()
    targets.check(
        f"{decided} of {len(large)} gaps of 2× decided, in {blocks[0]}–{blocks[-1]} blocks",
        "all",
        decided == len(large),
    )
    targets.check(f"exit status {sweep.returncode}", "0", sweep.returncode == 0)
    targets.check(f"{seconds:.0f} s", "at most 240 s", seconds <= 240)
    targets.check(f"{peak / 2**30:.2f} GiB in all processes", "at most 4 GiB", peak <= 4 * 2**30)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
