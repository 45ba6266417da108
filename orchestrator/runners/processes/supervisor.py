"""The small process that starts, times and ends the measured programs.

It is apart from the orchestrator for two reasons. It outlives `kill -9`, sees its stdin close, and
ends everything below it. And Linux counts the memory of whoever starts a program towards that
program's peak, so it stays tiny: it runs as a script, on the standard library alone.
"""

import marshal
import os
import resource
import select
import signal
import sys
import time

TYPE_CHECKING = False  # importing `typing` would add to its size
if TYPE_CHECKING:
    from typing import Any

USAGE = ("user_seconds", "system_seconds", "peak_memory_bytes")
_CHUNK = 2**16
_GRACE_S = 1.0
_LONGEST_SWEEP_S = 30.0
_POLL_S = 0.002
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
# Linux ignores this limit, and every descendant inherits it, whatever becomes of its session and
# its environment. So it can tell one program's orphans from another's.
_RLIMIT_LOCKS = 10
_FIRST_MARK = 2**30
# The subshell is forked from a small process. It runs the program once descriptor 3 is closed.
# A shell gives its background jobs an empty stdin, so the real one goes by way of descriptor 5.
_SMALL_START = 'exec 5<&0; (read _ <&3; exec "$@" <&5 3<&- 5<&-) 4>&- & echo $! >&4'


_Action = tuple[object, ...]


class OrchestratorGoneError(Exception):
    pass


class Stream:
    """A program's stdout or stderr: its start goes to a file, and its end stays in memory."""

    def __init__(
        self, path: str | None, file_bytes: int, tail_bytes: int, mark: bytes, secrets: list[bytes]
    ) -> None:
        self.reader, self.writer = os.pipe()
        self._path = path
        self._room = file_bytes
        self._tail_bytes = tail_bytes
        self._tail = bytearray()
        self._secrets = secrets
        self._unwritten = b""
        self._mark = mark
        self.marks: list[float] = []

    def pump(self) -> bool:
        """False at the end."""
        chunk = os.read(self.reader, _CHUNK)
        self._tail += chunk
        if self._mark:  # it may have begun in the chunk before
            count = self._tail[-len(chunk) - len(self._mark) + 1 :].count(self._mark)
            self.marks += [time.monotonic()] * count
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
        self._mark = _FIRST_MARK
        for descriptor in sys.argv[1:]:  # the orchestrator's stdout
            os.set_inheritable(int(descriptor), False)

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
        launch: "dict[str, Any]",
        timeout_s: float,
        streams: dict[int, tuple[str | None, int, int, bytes]],
        until_stdout_closes: bool,
        may_linger: bool,
        leftovers_s: float,
        last_resorts: list[list[str]],
        secrets: list[bytes],
    ) -> dict[str, object]:
        self._last_resorts = last_resorts
        outputs = self._outputs(streams, secrets)
        report: dict[str, object]
        try:
            pid, start = self._launch(outputs, **launch)
        except (OSError, ValueError) as error:
            report = {"start_error": str(error)}
        else:
            awaited = outputs[1].reader if until_stdout_closes else None
            streams_open = {output.reader: output for output in outputs.values()}
            report = self._wait(pid, start, timeout_s, streams_open, awaited, leftovers_s)
            if not may_linger or report.get("timed_out"):
                self._end_group(self._groups.pop())
        return report | self._texts(outputs)

    def end_job(self, *, run_last_resorts: bool, kill_strays: bool) -> bool:
        """Whether everything that the job started is gone."""
        while self._groups:
            self._end_group(self._groups.pop())
        is_clear = not run_last_resorts or all([*map(_succeeds, self._last_resorts)])
        self._last_resorts = []
        deadline = time.monotonic() + _LONGEST_SWEEP_S
        while _has_children() and kill_strays:
            for child in _children():
                send(child, signal.SIGKILL)
            if time.monotonic() > deadline:
                return False
            time.sleep(0.001)
        return is_clear

    def _outputs(
        self, streams: dict[int, tuple[str | None, int, int, bytes]], secrets: list[bytes]
    ) -> dict[int, Stream]:
        return {number: Stream(*settings, secrets) for number, settings in streams.items()}

    def _texts(self, outputs: dict[int, Stream]) -> dict[str, object]:
        names = {1: "stdout", 2: "stderr"}
        texts: dict[str, object] = {names[number]: own.close() for number, own in outputs.items()}
        return texts | {f"{names[number]}_marks": own.marks for number, own in outputs.items()}

    def _launch(
        self,
        outputs: dict[int, Stream],
        *,
        path: str,
        argv: list[str],
        env: dict[str, str],
        cwd: str,
        stdin: str,
        shown: dict[int, int],
        starts_small: bool,
    ) -> tuple[int, float]:
        """The process, and the time of its start. `shown` has descriptors to pass on."""
        sources = {number: output.writer for number, output in outputs.items()} | shown
        actions: list[_Action] = [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)]
        actions += [
            (os.POSIX_SPAWN_DUP2, sources[number], number)
            if number in sources
            else (os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_WRONLY, 0)
            for number in (1, 2)
        ]
        self._mark += 1
        _set_mark(self._mark)
        try:
            os.chdir(cwd)
            if starts_small:
                group, pid, start = _spawn_small([path, *argv[1:]], env, actions)
            else:
                start = time.perf_counter()
                group = pid = _spawn(path, argv, env, actions)
        finally:
            for output in outputs.values():
                os.close(output.writer)
        self._groups.append(group)
        return pid, start

    def _wait(
        self,
        pid: int,
        start: float,
        timeout_s: float,
        streams: dict[int, Stream],
        awaited: int | None,
        leftovers_s: float,
    ) -> dict[str, object]:
        totals = dict.fromkeys(USAGE, 0.0)
        exit_code, end = None, start
        while exit_code is None or awaited in streams:
            left = start + timeout_s - time.perf_counter()
            if left <= 0:
                return {"timed_out": True}
            was_signalled, now = self._listen(streams, left)
            if was_signalled and exit_code is None:
                exit_code, end = reap(pid, totals), now
        last = end
        if leftovers_s:
            last = self._wait_for_leftovers(end, leftovers_s, streams, totals)
        return {
            **totals,
            "exit_code": exit_code,
            "seconds": last - start,
            "leftover_seconds": last - end,
            "has_leftovers": bool(leftovers_s) and last >= end + leftovers_s,
        }

    def _wait_for_leftovers(
        self, since: float, limit_s: float, streams: dict[int, Stream], totals: dict[str, float]
    ) -> float:
        """The time at which the last of them ended, or the wait did."""
        group, now = self._groups[-1], since
        while now < since + limit_s and _may_have_leftovers(group):
            own = [child for child in _children() if _belongs(child, group, self._mark)]
            if not (own or send(-group, 0)):
                break
            if all([reap(child, totals) is None for child in own]):  # noqa: C419
                left = since + limit_s - time.perf_counter()
                now = self._listen(streams, max(left, 0) if own else _POLL_S)[1]
        return now

    def _listen(self, streams: dict[int, Stream], timeout_s: float) -> tuple[bool, float]:
        """Whether a signal came, and the time of waking. Streams that have ended are removed."""
        ready = select.select([0, self._signals, *streams], [], [], timeout_s)[0]
        now = time.perf_counter()
        if 0 in ready:
            raise OrchestratorGoneError
        if self._signals in ready:
            os.read(self._signals, _CHUNK)
        for reader in ready:
            if reader in streams and not streams[reader].pump():
                del streams[reader]
        return self._signals in ready, now

    def _end_group(self, group: int) -> None:
        """Politely first, so that a container client can pass the signal on."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            deadline = time.monotonic() + _GRACE_S
            if not send(-group, number):
                return
            send(-group, signal.SIGCONT)  # a stopped one could not act on it
            while time.monotonic() < deadline:
                _has_children()
                if not send(-group, 0):
                    return
                time.sleep(_POLL_S)


def _spawn(path: str, argv: list[str], env: dict[str, str], actions: list[_Action]) -> int:
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    return os.posix_spawn(
        path, argv, env, file_actions=actions, setpgroup=0, setsigdef=ignored_by_python
    )


def _spawn_small(
    argv: list[str], env: dict[str, str], actions: list[_Action]
) -> tuple[int, int, float]:
    """The group, the process, which is adopted, and the time at which it was let go."""
    (awaited, go), (answer, told) = os.pipe(), os.pipe()
    try:
        pipes = [(os.POSIX_SPAWN_DUP2, awaited, 3), (os.POSIX_SPAWN_DUP2, told, 4)]
        try:
            shell = _spawn("/bin/sh", ["sh", "-c", _SMALL_START, "sh", *argv], env, actions + pipes)
        finally:
            os.close(told)
        os.waitpid(shell, 0)
        return shell, int(os.read(answer, _CHUNK)), time.perf_counter()
    finally:
        for descriptor in (go, awaited, answer):
            os.close(descriptor)


def _set_mark(mark: int) -> None:
    if sys.platform == "linux":
        most = resource.getrlimit(_RLIMIT_LOCKS)[1]
        if most == resource.RLIM_INFINITY or mark <= most:
            resource.setrlimit(_RLIMIT_LOCKS, (mark, most))


def _belongs(child: int, group: int, mark: int) -> bool:
    try:
        return os.getpgid(child) == group or resource.prlimit(child, _RLIMIT_LOCKS)[0] == mark
    except OSError:
        return False


def reap(child: int, totals: dict[str, float]) -> int | None:
    """Its exit code, if it has ended. What it used is then added."""
    ended, status, usage = os.wait4(child, os.WNOHANG)
    if not ended:
        return None
    totals["user_seconds"] += usage.ru_utime
    totals["system_seconds"] += usage.ru_stime
    totals["peak_memory_bytes"] = max(totals["peak_memory_bytes"], usage.ru_maxrss * _RSS_UNIT)
    return os.waitstatus_to_exitcode(status)


def send(target: int, number: int) -> bool:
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


def _may_have_leftovers(group: int) -> bool:
    """Quick, and reaps nothing."""
    if sys.platform != "linux":
        return send(-group, 0)
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _children() -> list[int]:
    try:  # at once, so that a leftover cannot end unseen meanwhile
        with open(f"/proc/self/task/{os.getpid()}/children") as listed:  # noqa: PTH123
            return [*map(int, listed.read().split())]
    except OSError:  # not every kernel has it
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
