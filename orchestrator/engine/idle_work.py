"""Work that outlives its command, and runs only while no benchmark holds a device of this host.

A small process watches the locks. When one is taken it kills the work, and starts it again later:
stopped, the work could hold a lock on the store that the benchmark is going to write.
"""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.engine import locks
from orchestrator.runners.processes.linux import die_with_parent

_POLL_S = 0.02
# A script's next benchmark has its lock within this time.
_LULL_S = 1.0
_NICENESS = 10


def start_when_idle(module: str, queue: Path, environment: Mapping[str, str]) -> None:
    """Runs `python -m module`, unless an earlier call with the same `queue` file is still waiting.

    It has none of this process's streams, so a pipe ends when the command does.
    """
    watcher = [sys.executable, "-P", "-m", __name__, module, str(queue)]
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *watcher],  # so that it is no child of this process
        env=dict(os.environ) | dict(environment),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _watch(module: str, queue: Path) -> None:
    os.nice(_NICENESS)
    while _get_turn(queue) and not _run_until_disturbed(module):
        pass


def _get_turn(queue: Path) -> bool:
    """False if another process is waiting to do the same work."""
    with queue.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # some cluster file systems have no locks
            if isinstance(error, BlockingIOError):
                return False
        time.sleep(_LULL_S)
        while locks.is_any_held(wait=True):
            time.sleep(_LULL_S)
    return True


def _run_until_disturbed(module: str) -> bool:
    """Whether it came to its end."""
    with subprocess.Popen([sys.executable, "-P", "-m", module], preexec_fn=die_with_parent) as work:
        while not locks.is_any_held():
            with suppress(subprocess.TimeoutExpired):
                work.wait(_POLL_S)
                return True
        work.kill()
    return False


if __name__ == "__main__":
    _watch(sys.argv[1], Path(sys.argv[2]))
