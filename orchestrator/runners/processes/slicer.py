"""A supervisor that can also let programs take turns, a few milliseconds at a time. Linux only.

No program stays stopped. If the orchestrator dies, this process ends them, and the other way
round. If both die, Linux sends SIGHUP and SIGCONT to the groups that they orphan, if those
have stopped by then.
"""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from orchestrator.runners.processes.census import Census, status_of
from orchestrator.runners.processes.supervisor import USAGE, Stream, Supervisor, reap, send

SLICE_S = 0.005
_LOOK_EVERY_S = 0.001


@dataclass
class _Sliced:
    request: dict[str, Any]
    outputs: dict[int, Stream] = field(default_factory=dict)
    streams: dict[int, Stream] = field(default_factory=dict)
    """Those of them that have not ended, by descriptor."""
    pid: int = 0
    seconds: float = 0.0
    usage: dict[str, float] = field(default_factory=lambda: dict.fromkeys(USAGE, 0.0))
    ending: dict[str, object] | None = None


class Slicer(Supervisor):
    _census: Census | None = None

    def observe(self, *, request: dict[str, Any]) -> tuple[dict[str, object], dict[str, Any]]:
        """An ordinary execution, and what its processes were seen to do."""
        self._census = census = Census()
        report = self.execute(**request)
        self._census = None
        return report, vars(census.seen)

    def execute_sliced(
        self, *, requests: list[dict[str, Any]], cpu: int | None
    ) -> list[dict[str, object]]:
        """The `seconds` of each are those for which it was allowed to run."""
        programs = [_Sliced(request) for request in requests]
        with _kept_to(cpu):
            while unfinished := [each for each in programs if each.ending is None]:
                if len(unfinished) == 1 < len(programs):
                    _keep_company()
                behind = min(unfinished, key=lambda each: each.seconds)
                self._take_turn(behind, _time_of_others if cpu is not None else time.perf_counter)
        # Only now, since ending a group reaps whichever child has ended.
        self.end_job(run_last_resorts=False, kill_strays=True)
        return [
            {"seconds": each.seconds, **each.usage, **(each.ending or {})}
            | self._texts(each.outputs)
            for each in programs
        ]

    def _take_turn(self, program: _Sliced, clock: Callable[[], float]) -> None:
        request, start = program.request, clock()
        try:
            if not program.pid:
                program.outputs = self._outputs(request["streams"], request["secrets"])
                program.streams = {output.reader: output for output in program.outputs.values()}
                program.pid, _ = self._launch(program.outputs, **request["launch"])
        except (OSError, ValueError) as error:
            program.ending = {"start_error": str(error)}
            return
        exit_code = self._run_slice(program)
        program.seconds += clock() - start
        if exit_code is not None:
            program.ending = {"exit_code": exit_code}
            with suppress(ChildProcessError):  # the CPU time of those that it did not wait for
                while reap(-program.pid, program.usage) is not None:
                    pass
        elif program.seconds >= request["timeout_s"]:
            program.ending = {"timed_out": True}

    def _run_slice(self, program: _Sliced) -> int | None:
        """Its exit code, if it has ended."""
        exit_code, end = None, time.perf_counter() + SLICE_S
        send(-program.pid, signal.SIGCONT)
        while exit_code is None and (left := end - time.perf_counter()) > 0:
            self._listen(program.streams, left)
            exit_code = reap(program.pid, program.usage)
        send(-program.pid, signal.SIGSTOP)
        if exit_code is not None:
            return exit_code
        # It stops only when it leaves the kernel, and until then the time is its own.
        end += program.request["timeout_s"] - program.seconds
        while status_of(f"/proc/{program.pid}").is_running and time.perf_counter() < end:
            self._listen(program.streams, _LOOK_EVERY_S)
        return reap(program.pid, program.usage)

    def _listen(self, streams: dict[int, Stream], timeout_s: float) -> tuple[bool, float]:
        if self._census is None:
            return super()._listen(streams, timeout_s)
        heard = super()._listen(streams, min(timeout_s, _LOOK_EVERY_S))
        if not heard[0]:
            self._census.look(self._groups[-1])
        return heard


def _time_of_others() -> float:
    """A clock that stands still while this process has the core."""
    return time.perf_counter() - time.process_time()


def _keep_company() -> None:
    """In place of those that have ended. To run one again would mean killing it half-way."""
    end = time.perf_counter() + SLICE_S
    while time.perf_counter() < end:
        pass


@contextmanager
def _kept_to(cpu: int | None) -> Iterator[None]:
    """This process and those that it starts. Each core of a machine has its own neighbours."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed if cpu is None else {cpu})
    yield
    os.sched_setaffinity(0, allowed)


if __name__ == "__main__":
    Slicer().serve()
