"""How soon `ab` ends, with tracking on, for a 5 ms command and one that takes twice as long.

The trials follow each other at once, and the first has no store yet. An argument gives their
number; 10 take half a minute.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

from benchmarks.harness import ORCHESTRATOR, Targets

COMMANDS = ("sleep 0.004", "sleep 0.009")  # starting either takes another millisecond
LONGEST_WAIT_S = 120
_FINISHED_SWEEPS = """SELECT count(*) FROM runs JOIN tags USING (run_uuid)
                      WHERE key = 'kind' AND value = 'sweep' AND status = 'FINISHED'"""


def trial(folder: str) -> tuple[float, float]:
    """The seconds from the verdict, and from the start, until it has ended and its pipe too."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MLFLOW_")}
    start = time.monotonic()
    with subprocess.Popen(
        [*ORCHESTRATOR, "ab", *COMMANDS],
        cwd=folder,
        env=environment | {"ORCHESTRATOR_WAIT": "0"},  # as outside CI
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        lines = [(line, time.monotonic()) for line in process.stdout]
    end = time.monotonic()
    [verdict] = [then for line, then in lines if line.startswith("B: ") and "slower" in line]
    return end - verdict, end - start


def logged(database: Path) -> int:
    uri = f"{database.as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        return int(connection.execute(_FINISHED_SWEEPS).fetchone()[0])
    return 0


def main(count: int = 10) -> int:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        after_verdict, in_all = zip(*(trial(folder) for _ in range(count)), strict=True)
        start, database = time.monotonic(), Path(folder, "outputs", "mlflow.db")
        while (found := logged(database)) < count and time.monotonic() < start + LONGEST_WAIT_S:
            time.sleep(0.2)
        waited_s = time.monotonic() - start
    targets = Targets()
    for seconds, since, limit in ((after_verdict, "its verdict", 0.5), (in_all, "its start", 2)):
        measured = f"it ends {median(seconds):.2f} s after {since}, at worst {max(seconds):.2f} s"
        targets.check(measured, f"within {limit} s", max(seconds) <= limit)
    targets.check(
        f"MLflow has {found} of {count} runs {waited_s:.0f} s later", "all", found == count
    )
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
