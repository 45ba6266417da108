"""A server that we start. It runs under a supervisor, which ends it even after `kill -9`."""

import os
import re
import signal
import socket
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from orchestrator.runners.hooks import JobFailedError
from orchestrator.runners.llama.outcomes import outcome_of_silence
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Capture, Execution, Program, Spawner

LOOPBACK = "127.0.0.1"
_GLANCE_S = 0.005
_LONGEST_LOG_LAG_S = 2.0
_REFUSED_ARGUMENT = re.compile(
    r"^error(?: while handling argument|: invalid argument).*", re.MULTILINE
)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


class ServerProcess:
    def __init__(self, spawner: Spawner, grace_s: float, log: Path) -> None:
        """It has `grace_s` to end by itself, as the client of a container needs."""
        self._spawner = spawner
        self._grace_s = grace_s
        self._log, self._log_bytes = log, 0
        self._execution: Execution | None = None
        self._groups: set[int] = set()
        self._is_stopped = False
        self.started = 0.0
        self.members: list[psutil.Process] = []

    def start(self, program: Program) -> None:
        self._spawner.end_job(run_last_resorts=True)  # starts the supervisor, off the clock
        self.started = time.monotonic()
        capture = Capture(self._log)
        self._execution = self._spawner.start(replace(program, stdout=capture, stderr=capture))

    def check_alive(self, wait_s: float = 0.0) -> None:
        """Raises JobFailedError if it has ended, or does within `wait_s`."""
        if self._execution is None and self._spawner.has_finished(wait_s):
            self._execution = self._spawner.finish()
        if self._execution is not None:
            raise JobFailedError(_death(self._execution))

    def await_output(self, most_s: float) -> None:
        """Until its log grows, as when it gets ready. Asking it as often would slow its loading.

        Raises JobFailedError if it ends.
        """
        seen, deadline = self._log_bytes, time.monotonic() + most_s
        while self._log_bytes == seen and time.monotonic() < deadline:
            self.check_alive(_GLANCE_S)
            with suppress(FileNotFoundError):
                self._log_bytes = self._log.stat().st_size

    def log_text(self) -> str:
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def log_up_to(self, line: str) -> str:
        """It can answer before its log is written. A silenced log never gets the line.

        Raises JobFailedError if it ends.
        """
        deadline = time.monotonic() + _LONGEST_LOG_LAG_S
        while line not in (text := self.log_text()) and time.monotonic() < deadline:
            self.await_output(deadline - time.monotonic())
        return text

    def find_members(self) -> None:
        """Once it is ready."""
        self.members = self._spawner.descendants()
        self._groups = set()
        for member in self.members:
            with suppress(ProcessLookupError):
                self._groups.add(os.getpgid(member.pid))

    def listens_on(self, port: int) -> bool:
        """Not if the program that we started is only the client of a container."""
        for member in self.members:
            with suppress(psutil.Error):
                if any(each.laddr and each.laddr.port == port for each in member.net_connections()):
                    return True
        return False

    def resident_bytes(self) -> tuple[int, int]:
        """Of its own, and of the files that it maps."""
        own = mapped = 0
        for member in self.members:
            with suppress(psutil.Error):
                memory = member.memory_info()
                shared = getattr(memory, "shared", 0)
                own, mapped = own + memory.rss - shared, mapped + shared
        return own, mapped

    def stop(self) -> None:
        """Since thread pools spin."""
        if not self._is_stopped:
            self._is_stopped = True
            self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        if self._is_stopped:
            self._is_stopped = False
            self._signal(signal.SIGCONT)

    def end(self) -> None:
        """Returns once all of it is gone."""
        try:
            self.find_members()
            self._signal(signal.SIGTERM if self._grace_s else signal.SIGKILL)
            self.resume()
            if self._groups and self._execution is None:
                self._spawner.has_finished(self._grace_s)
        finally:
            self._spawner.close()

    def _signal(self, number: int) -> None:
        for group in self._groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)


def _death(execution: Execution) -> Outcome:
    if execution.start_error:
        return Outcome("load_error", execution.start_error, permanent=True)
    if execution.exit_code == 0:
        cause = "the server ended with exit status 0. Its command must stay in the foreground"
        return Outcome("runtime_error", cause, execution.excerpt)
    if refusal := _REFUSED_ARGUMENT.search(execution.stderr):
        return Outcome("unsupported", f"this build refuses a value: {refusal[0]}", permanent=True)
    outcome = outcome_of_silence(execution, has_rows=False, timeout_s=0)
    return replace(outcome, cause=f"the server died: {outcome.cause}")
