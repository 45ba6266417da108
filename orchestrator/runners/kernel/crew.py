"""The workers of a sweep. Outside set-up, at most one of them is running."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import TypeVar

from orchestrator.runners.kernel.environment import worker_environment
from orchestrator.runners.kernel.messages import Request
from orchestrator.runners.kernel.process import FailureError, WorkerProcess
from orchestrator.system.resources import allowed_cpus

T = TypeVar("T")
_LONGEST_TIDYING_S = 60
_FILES_PER_WORKER, _OTHER_FILES = 2, 240


@dataclass(frozen=True)
class Loading:
    seed: int
    began: float
    seconds: float


@dataclass
class Worker:
    process: WorkerProcess
    started: float = field(default_factory=time.monotonic)
    start_s: float | None = None
    """Until it had loaded an arm. None if it had other work first, which would be counted too."""
    seeds: set[int] = field(default_factory=set)
    """Of the draws that it holds."""
    residents: dict[str, Loading] = field(default_factory=dict)


class _CalledOffError(Exception):
    pass


class Crew:
    def __init__(self, threads: int, log: Path) -> None:
        self._environment = worker_environment(threads)
        self._log = log
        self.workers: dict[object, Worker] = {}
        self._hiring = Lock()
        self._is_called_off = False

    def worker(self, key: object) -> Worker:
        """Started on demand."""
        with self._hiring:
            if self._is_called_off:
                raise _CalledOffError
            if key not in self.workers:
                _allow_open_files(_FILES_PER_WORKER * len(self.workers) + _OTHER_FILES)
                self.workers[key] = Worker(WorkerProcess(self._environment, self._log))
            return self.workers[key]

    def stop_all(self, but: object = None) -> None:
        for key, worker in self.workers.items():
            if key != but:
                worker.process.stop()

    def dismiss(self, keys: Iterable[object]) -> None:
        for key in list(keys):
            with self._hiring:
                worker = self.workers.pop(key, None)
            if worker is not None:
                worker.process.kill()

    def tidy(self, key: object, request: Request) -> None:
        """Has a worker free something. One that cannot is dismissed, which frees it too."""
        with suppress(KeyError):
            try:
                self.workers[key].process.ask(request, _LONGEST_TIDYING_S)
                self.workers[key].process.stop()
            except FailureError:
                self.dismiss([key])

    def side_by_side(self, task: Callable[[T], None], items: Sequence[T]) -> None:
        """Nothing is timed meanwhile. No two items may use the same worker."""
        with ThreadPoolExecutor(len(allowed_cpus())) as pool:
            try:
                list(pool.map(task, items))
            except BaseException:  # a signal: the threads must not go on waiting for answers
                with self._hiring:
                    self._is_called_off = True
                    for worker in self.workers.values():
                        worker.process.interrupt()
                pool.shutdown(cancel_futures=True)
                self._is_called_off = False
                raise


def _allow_open_files(count: int) -> None:
    """The usual limit of 1,024, or macOS's 256, is too low for a process for each arm."""
    import resource  # not on Windows

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < count:
        with suppress(ValueError, OSError):  # beyond the hard limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))
