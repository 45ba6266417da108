"""What the benchmarks share: running the product as a user does, and judging a target."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from joblib import Parallel, delayed

Item, Value = TypeVar("Item"), TypeVar("Value")

ORCHESTRATOR = [sys.executable, "-m", "orchestrator"]
MISSED = 3
"""An exit status of its own, so that a benchmark that crashes does not pass for a miss."""
# Or the plots of one trial would be drawn beside the next, which may be a peer's.
os.environ["ORCHESTRATOR_WAIT"] = "1"


def run_sweep(*overrides: str) -> dict[str, Any]:
    """The result.json of a sweep that is stored nowhere else."""
    with tempfile.TemporaryDirectory() as directory:
        own = ["tracking.enabled=false", f"hydra.run.dir={directory}/run"]
        done = subprocess.run([*ORCHESTRATOR, *overrides, *own], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        result: dict[str, Any] = json.loads(Path(directory, "run", "result.json").read_text())
        return result


def seconds_of(command: str | list[str], **options: Any) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, capture_output=True, **options)
    return time.monotonic() - start


def on_all_cores(simulate: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Only for seeded simulations, which time nothing."""
    return Parallel(n_jobs=-1)(map(delayed(simulate), items))


class Targets:
    def __init__(self) -> None:
        self._all_met = True

    def check(self, measured: str, target: str, met: bool) -> None:
        print(f"{'met   ' if met else 'MISSED'}  {measured} (target: {target})", flush=True)
        self._all_met &= met

    @property
    def exit_status(self) -> int:
        return 0 if self._all_met else MISSED
