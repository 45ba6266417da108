"""How soon the commands that measure nothing answer, beside importing the core stack."""

import sys
from pathlib import Path
from statistics import median

from benchmarks.harness import ORCHESTRATOR, Targets, seconds_of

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


def main() -> int:
    commands = [[sys.executable, "-c", YARDSTICK], *(ORCHESTRATOR + c.split() for c in COMMANDS)]
    rounds = [[seconds_of(command, cwd=ROOT) for command in commands] for _ in range(ROUNDS)]
    yardstick, *medians = map(median, zip(*rounds, strict=True))
    print(f"{YARDSTICK}: {yardstick:.2f} s")
    targets = Targets()
    for command, seconds in zip(COMMANDS, medians, strict=True):
        measured = f"{command}: {seconds:.2f} s, {seconds / yardstick:.1f}× that"
        targets.check(measured, "under 1 s", seconds < 1)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
