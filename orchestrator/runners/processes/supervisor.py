"""The small process that starts, times and ends the measured programs.

It is apart from the orchestrator for two reasons. It outlives `kill -9`, sees its stdin close, and
ends everything below it. And Linux counts the memory of whoever starts a program towards that
program's peak, so it stays tiny: it runs as a script, on the standard library alone.
"""

import marshal
import os
import select
import signal
import sys
import time

_CHUNK = 2**16
_GRACE_S = 1.0
_LONGEST_SWEEP_S = 30.0


class OrchestratorGoneError(Exception):
    pass


class Stream:
    """A program's stdout or stderr: its start goes to a file, and its end stays in memory."""

    def __init__(
        self, path: str | None, file_bytes: int, tail_bytes: int, secrets: list[bytes]
    ) -> None:
        self.reader, self.writer = os.pipe()
        self._path = path
        self._room = file_bytes
        self._tail_bytes = tail_bytes
        self._tail = bytearray()
        self._secrets = secrets
        self._unwritten = b""

    def pump(self) -> bool:
        """False at the end."""
        chunk = os.read(self.reader, _CHUNK)
        self._tail += chunk
        del self._tail[: -self._tail_bytes]
        # The end is held back, since it may be the first half of a secret.
        self._log(chunk, held_back=max(map(len, self._secrets), default=0))
        return bool(chunk)

    def close(self) -> bytes:
        for _ in range(32):  # more than a pipe holds, but a straggler may write for ever
            if not (select.select([self.reader], [], [], 0)[0] and self.pump()):
                break
        os.close(self.reader)
        self._log(b"", held_back=0)
        return bytes(self._tail)

    def _log(self, chunk: bytes, held_back: int) -> None:
        if self._path is None or self._room <= 0:
            return
        text = self._unwritten + chunk
        for secret in self._secrets:
            text = text.replace(secret, b"*" * len(secret))
        ready = max(0, len(text) - held_back)
        self._unwritten = text[ready:]
        try:
            if ready:
                with open(self._path, "ab") as file:  # noqa: PTH123
                    self._room -= file.write(text[: min(ready, self._room)])
        except OSError:  # a full disk is not the program's failure
            self._room = 0


class Supervisor:
    def __init__(self) -> None:
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        # Slurm signals every process of a job; the orchestrator decides what that means.
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        self._groups: list[int] = []
        self._last_resorts: list[list[str]] = []

    def serve(self) -> None:
        try:
            while True:
                name, arguments = marshal.loads(marshal.load(sys.stdin.buffer))
                answer = getattr(self, name)(**arguments), bool(self._groups or _has_children())
                marshal.dump(marshal.dumps(answer), sys.stdout.buffer)
                sys.stdout.buffer.flush()
        except (EOFError, BrokenPipeError, OrchestratorGoneError):
            self.end_job(run_last_resorts=True, kill_strays=True)

    def execute(
        self,
        *,
        path: str,
        argv: list[str],
        env: dict[str, str],
        cwd: str,
        timeout_s: float,
        streams: dict[int, tuple[str | None, int, int]],
        until_stdout_closes: bool,
        may_linger: bool,
        last_resorts: list[list[str]],
        secrets: list[bytes],
    ) -> dict[str, object]:
        self._last_resorts = last_resorts
        outputs = {number: Stream(*settings, secrets) for number, settings in streams.items()}
        actions: list[tuple[object, ...]] = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
        actions += [
            (os.POSIX_SPAWN_DUP2, outputs[number].writer, number)
            if number in outputs
            else (os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_WRONLY, 0)
            for number in (1, 2)
        ]
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        report: dict[str, object]
        try:
            try:
                os.chdir(cwd)
                start = time.perf_counter()
                pid = os.posix_spawn(
                    path, argv, env, file_actions=actions, setpgroup=0, setsigdef=ignored_by_python
                )
            finally:
                for output in outputs.values():
                    os.close(output.writer)
        except (OSError, ValueError) as error:
            report = {"start_error": str(error)}
        else:
            self._groups.append(pid)
            awaited = outputs[1].reader if until_stdout_closes else None
            report = self._wait(pid, start, timeout_s, list(outputs.values()), awaited)
            if not may_linger or report.get("timed_out"):
                self._end_group(self._groups.pop())
        names = {1: "stdout", 2: "stderr"}
        return report | {names[number]: output.close() for number, output in outputs.items()}

    def end_job(self, *, run_last_resorts: bool, kill_strays: bool) -> bool:
        """Whether everything that the job started is gone."""
        while self._groups:
            self._end_group(self._groups.pop())
        is_clear = not run_last_resorts or all([*map(_succeeds, self._last_resorts)])
        self._last_resorts = []
        deadline = time.monotonic() + _LONGEST_SWEEP_S
        while _has_children() and kill_strays:
            for child in _children():
                _signal(child, signal.SIGKILL)
            if time.monotonic() > deadline:
                return False
            time.sleep(0.001)
        return is_clear

    def _wait(
        self, pid: int, start: float, timeout_s: float, outputs: list[Stream], awaited: int | None
    ) -> dict[str, object]:
        open_streams = {output.reader: output for output in outputs}
        report: dict[str, object] = {}
        while not report or awaited in open_streams:
            left = start + timeout_s - time.perf_counter()
            if left <= 0:
                return {"timed_out": True}
            ready = select.select([0, self._signals, *open_streams], [], [], left)[0]
            now = time.perf_counter()
            if 0 in ready:
                raise OrchestratorGoneError
            if self._signals in ready:
                os.read(self._signals, _CHUNK)
                ended, status, usage = os.wait4(pid, os.WNOHANG) if not report else (0, 0, None)
                if ended and usage:
                    report = {
                        "exit_code": os.waitstatus_to_exitcode(status),
                        "seconds": now - start,
                        "user_seconds": usage.ru_utime,
                        "system_seconds": usage.ru_stime,
                        "peak_memory_bytes": usage.ru_maxrss * _RSS_UNIT,
                    }
            for reader in ready:
                if reader in open_streams and not open_streams[reader].pump():
                    del open_streams[reader]
        return report

    def _end_group(self, group: int) -> None:
        """Politely first, so that a container client can pass the signal on."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            deadline = time.monotonic() + _GRACE_S
            if not _signal(-group, number):
                return
            while time.monotonic() < deadline:
                _has_children()
                if not _signal(-group, 0):
                    return
                time.sleep(0.002)


_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def _signal(target: int, number: int) -> bool:
    try:
        os.kill(target, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _has_children() -> bool:
    """Also reaps those that have ended. Orphans become ours: this process is a subreaper."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _children() -> list[int]:
    children = []
    for name in os.listdir("/proc") if sys.platform == "linux" else ():  # noqa: PTH208
        try:
            with open(f"/proc/{int(name)}/stat", "rb") as stat:  # noqa: PTH123
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    children.append(int(name))
        except (OSError, ValueError, IndexError):
            continue
    return children


def _succeeds(argv: list[str]) -> bool:
    import subprocess

    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LONGEST_SWEEP_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return b"survivors" not in done.stdout


if __name__ == "__main__":
    Supervisor().serve()
