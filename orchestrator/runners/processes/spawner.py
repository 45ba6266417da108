"""The supervisor, seen from the orchestrator."""

import marshal
import os
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from orchestrator.errors import StoppedShortError
from orchestrator.runners.processes.census import Seen
from orchestrator.runners.processes.linux import adopt_orphans

MOST_LOG_BYTES = 16 * 2**20
_EXCERPT_CHARACTERS = 2000


@dataclass(frozen=True)
class Capture:
    """The first 16 MiB of a stream go to `path`, and the last `tail_bytes` come back."""

    path: Path | None = None
    tail_bytes: int = 2**16
    mark: bytes = b""
    """The times at which this arrives come back too."""


@dataclass(frozen=True)
class Program:
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path
    timeout_s: float
    stdout: Capture | None = None
    stderr: Capture | None = field(default_factory=Capture)
    until_stdout_closes: bool = False
    """For a wrapper that returns before the program that it started."""
    may_linger: bool = False
    """What it leaves running lasts until the job ends."""
    leftovers_s: float = 0.0
    """How long to wait for what it leaves running, which then counts as part of it."""
    starts_small: bool = False
    """Through a shell, so that its peak memory does not begin at the supervisor's size."""
    last_resorts: Sequence[Sequence[str]] = ()
    """Commands that end what is out of this host's reach, and print `survivors` if they cannot."""
    stdin: str = os.devnull
    shown: Mapping[int, int] = field(default_factory=dict)
    """For its descriptor 1 or 2, which of the orchestrator's it writes to."""


@dataclass(frozen=True)
class Execution:
    start_error: str | None = None
    timed_out: bool = False
    exit_code: int | None = None
    seconds: float = 0.0
    leftover_seconds: float = 0.0
    """The part of them that came after its first process had ended."""
    has_leftovers: bool = False
    """Some outlasted the wait."""
    user_seconds: float = 0.0
    system_seconds: float = 0.0
    peak_memory_bytes: int = 0
    stdout: str = ""
    stderr: str = ""
    stdout_marks: Sequence[float] = ()
    """By `time.monotonic`."""
    stderr_marks: Sequence[float] = ()

    @property
    def cpu_seconds(self) -> float:
        return self.user_seconds + self.system_seconds

    @property
    def excerpt(self) -> str | None:
        whole = self.stderr.strip()
        end = whole[-_EXCERPT_CHARACTERS:]
        return (end if end == whole else end.split("\n", 1)[-1]) or None

    @property
    def ending(self) -> str:
        if self.exit_code is None:
            return self.start_error or "it timed out"
        if self.exit_code < 0:
            return f"killed by signal {-self.exit_code} ({signal.strsignal(-self.exit_code)})"
        return f"exit status {self.exit_code}"


def find_program(name: str, env: Mapping[str, str], cwd: Path) -> str | None:
    """As a shell in `cwd` with this environment would."""
    return shutil.which(cwd / name) if "/" in name else shutil.which(name, path=env.get("PATH"))


def _kill_session(leader: int) -> None:
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getsid(pid) == leader:
                os.kill(pid, signal.SIGKILL)


class Spawner:
    _SUPERVISOR: tuple[str, ...] = ("-I", "-S", str(Path(__file__).with_name("supervisor.py")))

    def __init__(self, secrets: Sequence[str] = (), *, shows_output: bool = False) -> None:
        """`secrets` are kept out of the logs."""
        self._secrets = [os.fsencode(secret) for secret in secrets]
        self._shows_output = shows_output
        self._own_streams = {2: 2}
        """The supervisor's descriptors for the orchestrator's."""
        self._process: subprocess.Popen[bytes] | None = None
        self._has_leftovers = False
        self._found: dict[tuple[str, str | None, Path], str | None] = {}

    def execute(self, program: Program) -> Execution:
        return self.start(program) or self.finish()

    def start(self, program: Program) -> Execution | None:
        """None if it is on its way. Only `finish` or `close` may then ask for anything."""
        if not (missing := self._missing(program)):
            self._send("execute", **self._request(program))
        return missing

    def has_finished(self, wait_s: float) -> bool:
        assert self._process is not None
        assert self._process.stdout is not None
        return bool(select.select([self._process.stdout], [], [], wait_s)[0])

    def descendants(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self._process is not None:
                return psutil.Process(self._process.pid).children(recursive=True)
        return []

    def finish(self) -> Execution:
        return _execution(self._receive())

    def end_job(self, *, run_last_resorts: bool = False, kill_strays: bool = True) -> None:
        """Returns once all that the job started is gone, so that nothing is timed beside it."""
        if not (self._has_leftovers or run_last_resorts):
            return
        if not self._ask("end_job", run_last_resorts=run_last_resorts, kill_strays=kill_strays):
            raise StoppedShortError(
                "a job's process cannot be killed, and would disturb every later job. It may be "
                "stuck in a driver, or its wrapper's host may be unreachable."
            )

    def close(self) -> None:
        if self._process is not None:
            process, self._process, self._has_leftovers = self._process, None, False
            with suppress(BrokenPipeError):
                process.communicate()

    def _path(self, program: Program) -> str | None:
        lookup = program.argv[0], program.env.get("PATH"), program.cwd
        path = self._found.get(lookup) or find_program(program.argv[0], program.env, program.cwd)
        self._found[lookup] = path
        return path

    def _missing(self, program: Program) -> Execution | None:
        if self._path(program):
            return None
        name = program.argv[0]
        where = f"in {program.cwd}" if "/" in name and name[0] != "/" else "on PATH"
        return Execution(f"no executable '{name}'" + ("" if name[0] == "/" else f" {where}"))

    def _request(self, program: Program) -> dict[str, object]:
        self._start_supervisor()
        captures = {1: program.stdout, 2: program.stderr}
        return {
            "launch": {
                "path": str(self._path(program) or program.argv[0]),
                "argv": list(program.argv),
                "env": dict(program.env),
                "cwd": str(program.cwd),
                "stdin": program.stdin,
                "shown": {number: self._own_streams[own] for number, own in program.shown.items()},
                "starts_small": program.starts_small and sys.platform == "linux",
            },
            "timeout_s": program.timeout_s,
            "streams": {
                number: (
                    capture.path and str(capture.path),
                    MOST_LOG_BYTES,
                    capture.tail_bytes,
                    capture.mark,
                )
                for number, capture in captures.items()
                if capture is not None and number not in program.shown
            },
            "until_stdout_closes": program.until_stdout_closes,
            "may_linger": program.may_linger,
            "leftovers_s": program.leftovers_s,
            "last_resorts": [list(argv) for argv in program.last_resorts],
            "secrets": self._secrets,
        }

    def _start_supervisor(self) -> None:
        if self._process is not None:
            return
        passed = [os.dup(1)] if self._shows_output else []
        try:
            self._process = subprocess.Popen(
                [sys.executable, *self._SUPERVISOR, *map(str, passed)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=passed,
                start_new_session=True,
                preexec_fn=adopt_orphans,
            )
        finally:
            for descriptor in passed:
                self._own_streams[1] = descriptor
                os.close(descriptor)

    def _ask(self, action: str, **arguments: object) -> Any:
        self._send(action, **arguments)
        return self._receive()

    def _send(self, action: str, **arguments: object) -> None:
        self._start_supervisor()
        assert self._process is not None
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # the missing answer shows that
            # Wrapped in bytes, because reading a structure from a pipe costs a call per item.
            marshal.dump(marshal.dumps((action, arguments)), self._process.stdin)
            self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process is not None
        assert self._process.stdout is not None
        try:
            answer, self._has_leftovers = marshal.loads(marshal.load(self._process.stdout))
        except EOFError:
            _kill_session(self._process.pid)
            raise StoppedShortError("the process that supervises the jobs was killed.") from None
        return answer


class SlicingSpawner(Spawner):
    _SUPERVISOR = ("-P", "-m", "orchestrator.runners.processes.slicer")

    def observe(self, program: Program) -> tuple[Execution, Seen]:
        """An ordinary execution, whose processes are looked at every millisecond."""
        if missing := self._missing(program):
            return missing, Seen()
        report, seen = self._ask("observe", request=self._request(program))
        return _execution(report), Seen(**seen)

    def execute_sliced(self, programs: Sequence[Program], cpu: int | None) -> list[Execution]:
        """All on that core, if one is given."""
        requests = [self._request(program) for program in programs]
        return list(map(_execution, self._ask("execute_sliced", requests=requests, cpu=cpu)))


def _execution(report: dict[str, Any]) -> Execution:
    for stream in ("stdout", "stderr"):
        report[stream] = report.get(stream, b"").decode(errors="replace")
    return Execution(**report)
