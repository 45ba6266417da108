"""The main job, MLflow included: its time, its memory, and its intervals beside release 0.1's.

Needs the clone's git history, which holds that release.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks.harness import ORCHESTRATOR, Targets

FIRST_RELEASE = "4e07396"
CLEAR_GAP = 1.15


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    timed_s: float
    comparisons: list[dict[str, Any]]

    @property
    def width(self) -> float:
        """The median of log(high ÷ low)."""
        rows = self.comparisons
        return median(math.log(r["high"] / r["low"]) if r["low"] else math.inf for r in rows)

    def __str__(self) -> str:
        blocks = [row["blocks"] for row in self.comparisons]
        return (
            f"{self.seconds:.0f} s, {self.timed_s / self.seconds:.0%} timed, "
            f"{self.peak_bytes / 2**30:.2f} GiB, {min(blocks)} to {max(blocks)} blocks, "
            f"median log(high ÷ low) {self.width:.3f}"
        )


def run_main_job(environment: dict[str, str]) -> Run:
    peak = 0
    with tempfile.TemporaryDirectory() as directory:
        start = time.monotonic()
        sweep = psutil.Popen(
            [*ORCHESTRATOR, "+sweep=gemv"],
            cwd=directory,
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while sweep.poll() is None:
            with suppress(psutil.NoSuchProcess):
                tree = [sweep, *sweep.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in tree))
            time.sleep(0.5)
        seconds = time.monotonic() - start
        if sweep.returncode:
            sys.exit(f"The sweep exited with {sweep.returncode}.")
        [result] = Path(directory).glob("outputs/*/*/result.json")
        jobs = map(json.loads, result.with_name("jobs.jsonl").read_text().splitlines())
        timed_s = sum(sum(job["samples"]) * job["facts"].get("launches", 1) for job in jobs)
        return Run(seconds, peak, timed_s, json.loads(result.read_text())["comparisons"])


def run_first_release() -> Run:
    with tempfile.TemporaryDirectory() as tree:
        archive = ["git", "-C", str(Path(__file__).parents[1]), "archive", FIRST_RELEASE]
        subprocess.run(["tar", "-xC", tree], input=subprocess.check_output(archive), check=True)
        for folder in ("conf", "kernels"):  # as its wheel has them
            Path(tree, folder).rename(Path(tree, "orchestrator", folder))
        return run_main_job({"PYTHONPATH": tree})


def main() -> int:
    print(f"{FIRST_RELEASE}: {(released := run_first_release())}", flush=True)
    print(f"this tree: {(run := run_main_job({}))}")
    targets = Targets()
    targets.check(f"{run.seconds:.0f} s", "at most 240 s", run.seconds <= 240)
    gib = run.peak_bytes / 2**30
    targets.check(f"{gib:.2f} GiB in all processes", "at most 4 GiB", gib <= 4)
    times = released.width / run.width
    targets.check(f"intervals {times:.1f} times tighter", "at least 8", times >= 8)
    half = math.expm1(run.width / 2)
    targets.check(f"the median interval is ±{half:.1%}", "±2%", half <= 0.02)
    share = run.timed_s / run.seconds
    targets.check(f"{share:.0%} of the time is timed samples", "at least 60%", share >= 0.6)
    clear = [row for row in run.comparisons if not 1 / CLEAR_GAP < row["speedup"] < CLEAR_GAP]
    decided = sum(row["verdict"] in ("faster", "slower") for row in clear)
    targets.check(f"{decided} of {len(clear)} gaps of 15% decided", "all", decided == len(clear))
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
