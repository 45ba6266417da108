"""A worker, seen from the orchestrator: stopped while it is idle, and killed if it hangs."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from multiprocessing import Pipe
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

from orchestrator.runners.kernel.messages import Request
from orchestrator.runners.outcome import Outcome, timed_out

_EXCERPT_BYTES = 4000
_LONGEST_WAIT_FOR_STOP_S = 0.1
_POLL_S = 2e-5
# A stopped process cannot notice that the orchestrator was killed. This one sees its stdin close.
_GUARD = "trap '' HUP INT TERM; read -r _; kill -s KILL -- -$1"


class FailureError(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class WorkerProcess:
    def __init__(self, environment: dict[str, str], log: Path) -> None:
        self._log = log
        self._is_stopped = False
        self._connection, theirs = Pipe()
        log.parent.mkdir(parents=True, exist_ok=True)
        with theirs, log.open("ab") as output:
            self._log_start = output.tell()
            module = f"{__package__}.worker"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", module, str(theirs.fileno())],
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", str(self._process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def ask(
        self,
        request: Request,
        timeout_s: float,
        file: int | None = None,
        crash_advice: str | None = None,
    ) -> Any:
        """Raises FailureError for a failed answer, a crash or a hang."""
        try:
            self._continue()
            self._connection.send(request)
            if file is not None:
                send_handle(self._connection, file, self._process.pid)
            if not self._connection.poll(timeout_s):
                raise FailureError(replace(timed_out(timeout_s), permanent=True))
            answer = self._connection.recv()
        except (EOFError, ConnectionError):
            raise FailureError(self._death(crash_advice)) from None
        if isinstance(answer, Outcome) and answer.status != "ok":
            raise FailureError(answer)
        return answer

    def stop(self) -> None:
        """With all that it has started, since thread pools spin. The next request continues it."""
        if self._is_stopped or self._process.returncode is not None:
            return
        self._is_stopped = True
        self._signal(signal.SIGSTOP)
        deadline = time.monotonic() + _LONGEST_WAIT_FOR_STOP_S
        while time.monotonic() < deadline:
            pid, status = os.waitpid(self._process.pid, os.WUNTRACED | os.WNOHANG)
            if pid:
                if not os.WIFSTOPPED(status):
                    self._process.returncode = os.waitstatus_to_exitcode(status)
                return
            time.sleep(_POLL_S)  # one of its threads may need this core in order to stop

    def interrupt(self) -> None:
        """From another thread than the one that is asking."""
        self._signal(signal.SIGKILL)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        self._guard.kill()
        self._guard.communicate()
        self._process.wait()
        self._connection.close()

    def _continue(self) -> None:
        if self._is_stopped:
            self._is_stopped = False
            self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses for a zombie
            os.killpg(self._process.pid, number)

    def _death(self, advice: str | None) -> Outcome:
        status, excerpt = self._process.wait(), self._log_tail()
        if status == -signal.SIGKILL:
            cause = "the worker was killed (SIGKILL), most likely for lack of memory"
            return Outcome("out_of_memory", cause, excerpt)
        if status >= 0:
            return Outcome("runtime_error", f"the worker crashed: exit status {status}", excerpt)
        cause = f"the worker crashed: {signal.strsignal(-status)} (signal {-status})"
        if advice is None:
            return Outcome("runtime_error", cause, excerpt)
        # Python's stack says nothing about a kernel.
        before_the_stack = excerpt.partition("Fatal Python error")[0].strip()
        return Outcome("runtime_error", f"{cause}. {advice}", before_the_stack or None)

    def _log_tail(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(self._log_start, self._log.stat().st_size - _EXCERPT_BYTES))
            return log.read().decode(errors="replace").strip()
