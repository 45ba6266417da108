"""The kernel worker, seen from the orchestrator: started on demand, and killed if it hangs."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from orchestrator.runners.kernel.messages import Request
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.linux import die_with_parent

_EXCERPT_BYTES = 4000
_STRAY_ACCESS = (
    "The kernel most likely went outside a buffer. Check global_size, which by default is a "
    "work-item per output, and that surplus work-items return; Oclgrind finds the line"
)


class WorkerDiedError(Exception):
    def __init__(self, returncode: int, excerpt: str) -> None:
        super().__init__(returncode)
        self.returncode = returncode
        self.excerpt = excerpt

    def as_outcome(self, ran_a_kernel: bool) -> Outcome:
        number = -self.returncode
        if number == signal.SIGKILL:
            cause = "the worker was killed (SIGKILL), most likely for lack of memory"
            return Outcome("out_of_memory", cause, self.excerpt)
        if number <= 0:
            cause = f"the worker crashed: exit status {self.returncode}"
            return Outcome("runtime_error", cause, self.excerpt)
        cause = f"the worker crashed: {signal.strsignal(number)} (signal {number})"
        if not ran_a_kernel:
            return Outcome("runtime_error", cause, self.excerpt)
        # Python's stack says nothing about a kernel.
        before_the_stack = self.excerpt.partition("Fatal Python error")[0].strip()
        return Outcome("runtime_error", f"{cause}. {_STRAY_ACCESS}", before_the_stack or None)


class WorkerProcess:
    def __init__(self, environment: dict[str, str], log: Path) -> None:
        self._log = log
        self._connection, theirs = Pipe()
        log.parent.mkdir(parents=True, exist_ok=True)
        with theirs, log.open("ab") as output:
            self._log_start = output.tell()
            module = "orchestrator.runners.kernel.worker"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", module, str(theirs.fileno())],
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,  # the worker ends itself when this closes
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=die_with_parent,  # even while a call holds the GIL
            )

    def ask(self, request: Request, timeout_s: float) -> Any:
        """Raises TimeoutError or WorkerDiedError, after which the worker is of no more use."""
        try:
            self._connection.send(request)
            if not self._connection.poll(timeout_s):
                raise TimeoutError
            return self._connection.recv()
        except (EOFError, ConnectionError):
            raise WorkerDiedError(self._process.wait(), self._log_tail()) from None

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses for a zombie
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        self._connection.close()

    def _log_tail(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(self._log_start, self._log.stat().st_size - _EXCERPT_BYTES))
            return log.read().decode(errors="replace").strip()
