"""How soon the commands that measure nothing answer, beside importing the core stack."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import ORCHESTRATOR, Targets

ROOT = Path(__file__).parents[1]
ROUNDS = 15
YARDSTICK = "import hydra, numpy"
COMMANDS = (
    "--help",
    "+sweep=gemv dry_run=true",
    "+sweep=llama dry_run=true",
    "-cd examples/own_kernel +sweep=tune dry_run=true",
    "report tests/data/format-1/gemv",
)


def seconds_of(command: list[str]) -> float:
    start = time.monotonic()
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    return time.monotonic() - start


def main() -> int:
    commands = [[sys.executable, "-c", YARDSTICK], *(ORCHESTRATOR + c.split() for c in COMMANDS)]
    rounds = [[seconds_of(command) for command in commands] for _ in range(ROUNDS)]
    yardstick, *medians = map(median, zip(*rounds, strict=True))
    print(f"{YARDSTICK}: {yardstick:.2f} s")
    targets = Targets()
    for command, seconds in zip(COMMANDS, medians, strict=True):
        measured = f"{command}: {seconds:.2f} s, {seconds / yardstick:.1f}× that"
        targets.check(measured, "under 1 s", seconds < 1)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
