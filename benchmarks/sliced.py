"""`ab --sliced` on 1% more work, on identical commands, and on what it must refuse.

Every third trial is an interpreter's loop, which differs by 2% from process to process and so takes
longer; the others are a checksum. Each stops at its verdict.
An argument gives the number of each kind; 20 take about ten minutes.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.contenders import Answer, counting_to
from benchmarks.harness import ORCHESTRATOR, Targets

LIMIT_S = 60
ADDITIONS, BYTES = 2_000_000, 30_000_000
REFUSED = {
    "sleep": "sleep 0.05",
    "a wait for the disk": "dd if=/dev/zero of=written bs=64k count=200 oflag=dsync",
}


def ab(folder: Path, *commands: str) -> tuple[subprocess.CompletedProcess[str], float]:
    words = ["--sliced", "plan.margin=0.005", f"--budget={LIMIT_S - 5}", "--format=json"]
    start = time.monotonic()
    done = subprocess.run(
        [*ORCHESTRATOR, "ab", *commands, *words, "--no-wait", "tracking.enabled=false"],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    return done, time.monotonic() - start


def trial(folder: Path, number: int, percent: int) -> Answer:
    """B does `percent` of A's work."""
    if number % 3:
        commands = "md5sum 100.bin", f"md5sum {percent}.bin"
    else:
        commands = counting_to(ADDITIONS), counting_to(ADDITIONS * percent // 100)
    done, seconds = ab(folder, *commands)
    if "cannot be sliced" in done.stderr:
        print(done.stderr)
        return Answer("refused", seconds)
    [row] = json.loads(done.stdout)["comparisons"]
    change = f"{1 / row['speedup'] - 1:+.2%}"
    print(f"{commands[0].split()[0]}, {percent}%: {row['verdict']}, {change}, {seconds:.0f} s")
    return Answer(row["verdict"], seconds, row["blocks"])


def main(count: int = 20) -> int:
    targets = Targets()
    # Not in the temporary folder, which may be in memory, where nothing waits for a disk.
    with tempfile.TemporaryDirectory(dir=".") as name:
        folder, data = Path(name), random.Random(0).randbytes(BYTES * 101 // 100)
        for what, command in REFUSED.items():
            done, _ = ab(folder, command, command)
            is_refused = done.returncode == 2 and "waits for" in done.stderr
            targets.check(f"{what} is {'refused' if is_refused else 'run'}", "refused", is_refused)
        for percent in (100, 101):
            (folder / f"{percent}.bin").write_bytes(data[: BYTES * percent // 100])
        more, same = ([trial(folder, n, percent) for n in range(count)] for percent in (101, 100))
    found = sum(each.verdict == "slower" and each.seconds <= LIMIT_S for each in more)
    typical_s = median(each.seconds for each in more)
    measured = (
        f"1% more work found within {LIMIT_S} s in {found} of {count}, median {typical_s:.0f} s"
    )
    targets.check(measured, "18 of 20", found >= 0.9 * count)
    wrong = sum(each.verdict in ("faster", "slower", "refused") for each in same)
    measured = f"identical commands called different, or refused, in {wrong} of {count}"
    targets.check(measured, "at most 2 of 20", wrong <= 0.1 * count)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
