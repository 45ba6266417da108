"""`ab` beside `hyperfine -N` on a 10 ms command, and the time that `ab` itself takes per job."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.harness import ORCHESTRATOR, Targets

COMMAND = "sleep 0.009"
ROUNDS = 6
BLOCKS = 25


def hyperfine(directory: Path) -> float:
    export = directory / "hyperfine.json"
    options = ["-N", "--runs", str(4 * BLOCKS), "--export-json", str(export)]
    subprocess.run(["hyperfine", *options, COMMAND], check=True, capture_output=True)
    return float(json.loads(export.read_text())["results"][0]["median"])


def ab(directory: Path) -> tuple[float, float]:
    """The median sample, and the mean time of a job outside its one sample."""
    plan = [f"plan.{key}={BLOCKS}" for key in ("min_blocks", "max_blocks")]
    plan += ["plan.min_time_s=0", "--warmup=0", "tracking.enabled=false"]
    command = [*ORCHESTRATOR, "ab", COMMAND, COMMAND, *plan, f"hydra.run.dir={directory}"]
    subprocess.run(command, check=True, capture_output=True)
    jobs = [json.loads(line) for line in (directory / "jobs.jsonl").read_text().splitlines()]
    samples = [job["samples"][0] for job in jobs]
    wall = jobs[-1]["started"] - jobs[0]["started"]
    return median(samples), (wall - sum(samples[:-1])) / (len(jobs) - 1)


def main() -> int:
    theirs, ours = [], []
    with tempfile.TemporaryDirectory() as directory:
        for number in range(ROUNDS):  # in turn, so that drift hits both
            theirs.append(hyperfine(Path(directory)))
            ours.append(ab(Path(directory, str(number))))
    hyperfine_ms = 1e3 * median(theirs)
    ab_ms, own_ms = (1e3 * median(column) for column in zip(*ours, strict=True))
    targets = Targets()
    read = f"ab reads {ab_ms:.2f} ms, hyperfine {hyperfine_ms:.2f} ms"
    targets.check(read, "within 0.5 ms", abs(ab_ms - hyperfine_ms) <= 0.5)
    targets.check(f"{own_ms:.2f} ms of its own per job", "under 2 ms", own_ms < 2)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
