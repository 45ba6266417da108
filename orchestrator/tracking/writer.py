"""Writing records through a process of its own.

A call into MLflow cannot be cancelled, but a process can be killed. So a hung store costs a known
time, and nothing of MLflow is left to run, or to change the environment, while a job is timed.
"""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Self

import psutil

from orchestrator.tracking.patience import Patience
from orchestrator.tracking.record import Changes, Record
from orchestrator.tracking.store import TELEMETRY_OFF, StoreError
from orchestrator.tracking.writer_process import READY

_TICK_S = 0.1
# By MLflow's own default a dead server costs minutes, and a repeated request may add a twin run.
_NO_RETRIES = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}


class Writer:
    def __init__(
        self, uri: str, experiment: str, allowance_s: float, any_pace: bool = False
    ) -> None:
        self._patience = Patience(allowance_s, time.monotonic(), any_pace)
        self._channel, far_end = Pipe()
        module = "orchestrator.tracking.writer_process"
        with far_end:
            self._process = psutil.Popen(
                [sys.executable, "-P", "-m", module, str(far_end.fileno())],
                env=_NO_RETRIES | dict(os.environ) | TELEMETRY_OFF,
                pass_fds=[far_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # MLflow's logs quote URIs, passwords included
                start_new_session=True,
            )
        self._channel.send((uri, experiment))  # not as arguments, which anyone can list
        self._cpu_s = 0.0
        self._idle_since = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        self._process.wait()
        self._channel.close()

    def write(self, record: Record) -> Changes:
        """After a StoreError, this writer is of no more use."""
        self._patience.caller_paused(time.monotonic() - self._idle_since)
        with suppress(ConnectionError):  # then its last word is waiting to be read
            self._channel.send(record)
        while True:
            message = self._receive()
            if isinstance(message, Changes):
                self._idle_since = time.monotonic()
                return message
            if isinstance(message, StoreError):
                raise message
            if message == READY:
                self._patience.store_reached(time.monotonic())
            else:
                self._patience.call_done(float(message), time.monotonic())

    def _receive(self) -> Changes | StoreError | str | float:
        while not self._patience.is_over(before := time.monotonic()):
            try:
                has_spoken = self._channel.poll(_TICK_S)
                message = self._channel.recv() if has_spoken else None
            except (EOFError, ConnectionError):
                status = self._process.wait()
                raise StoreError(f"the process that writes it ended with status {status}") from None
            self._patience.writer_computed(self._new_cpu_s(), time.monotonic() - before)
            if message is not None:
                return message  # type: ignore[no-any-return]
        raise StoreError("it is locked, or too slow to answer")

    def _new_cpu_s(self) -> float:
        before = self._cpu_s
        with suppress(psutil.Error):
            times = self._process.cpu_times()
            self._cpu_s = times.user + times.system
        return self._cpu_s - before


@contextmanager
def sole_writer(path: Path, wait_s: float) -> Iterator[bool]:
    """Whether this process, and no other, may write the source at `path` into MLflow now."""
    descriptor = os.open(path if path.is_dir() else path.parent, os.O_RDONLY)
    try:
        deadline = time.monotonic() + wait_s
        while not (is_ours := _try_lock(descriptor)) and time.monotonic() < deadline:
            time.sleep(_TICK_S)
        yield is_ours
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # a file system without locks must not stop the write
        return not isinstance(error, BlockingIOError)
    return True
