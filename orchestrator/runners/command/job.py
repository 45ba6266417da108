"""One job of a command: prepare, warm-up executions, timed executions, cleanup."""

import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.runners.command.reported import (
    Report,
    ReportError,
    parse_report,
)
from orchestrator.runners.outcome import Outcome, timed_out
from orchestrator.runners.processes.spawner import (
    Capture,
    Execution,
    Program,
    Spawner,
)
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.plan import Plan

_CLEANUP_AFTER_SIGNAL_S = 10
_USAGE = ("user_seconds", "system_seconds", "peak_memory_bytes")


@dataclass(frozen=True)
class Recipe:
    """What every job of one arm on one case has in common."""

    commands: dict[str, list[str]]
    """By setting: `argv`, and `prepare` and `cleanup` if given."""
    env: dict[str, str]
    cwd: Path
    stdout: Capture | None
    stderr: Capture
    is_reported: bool


class _JobFailedError(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class CommandJob:
    def __init__(self, spawner: Spawner, recipe: Recipe, plan: Plan) -> None:
        self._spawner = spawner
        self._recipe = recipe
        self._plan = plan
        self._deadline = time.monotonic() + plan.timeout_s
        self._taken: list[tuple[Execution, Report | None]] = []

    def run(self) -> Outcome:
        try:
            self._hook("prepare")
            outcome = self._measure()
        except _JobFailedError as failure:
            outcome = failure.outcome
        except BaseException:  # a signal: end the program, but still undo what `prepare` did
            self._spawner.close()
            self._deadline = time.monotonic() + _CLEANUP_AFTER_SIGNAL_S
            with suppress(_JobFailedError):
                self._hook("cleanup")
            raise
        self._deadline = time.monotonic() + self._plan.timeout_s
        try:
            self._hook("cleanup")
        except _JobFailedError as failure:
            return failure.outcome if outcome.status == "ok" else outcome
        return outcome

    def _measure(self) -> Outcome:
        plan = self._plan
        warm_ups = len(Sampling(plan.job_warmup, 0, 0).warm_up(self._take, time.monotonic))
        start, count = time.monotonic(), 0
        # One execution of a program that times itself can bring many samples.
        while count < plan.samples or time.monotonic() - start < plan.min_time_s:
            self._take()
            count += len(_samples(*self._taken[-1]))

        timed = self._taken[warm_ups:]
        samples = [seconds for taken in timed for seconds in _samples(*taken)]
        stages: dict[str, list[float]] = {}
        for report in (report for _, report in timed if report is not None):
            for stage, values in report.stages.items():
                stages.setdefault(stage, []).extend(values)
        tick = time.get_clock_info("perf_counter").resolution
        resolution = min(report.resolution if report else tick for _, report in timed)
        return Outcome(
            warmup=[seconds for taken in self._taken[:warm_ups] for seconds in _samples(*taken)],
            samples=samples,
            stages=stages,
            resolution=resolution,
            series={name: [getattr(execution, name) for execution, _ in timed] for name in _USAGE},
        )

    def _take(self) -> float:
        execution = self._execute("argv")
        try:
            report = parse_report(execution.stdout) if self._recipe.is_reported else None
        except ReportError as error:
            raise _JobFailedError(Outcome("runtime_error", str(error), execution.excerpt)) from None
        self._taken.append((execution, report))
        return _samples(execution, report)[-1]

    def _hook(self, name: str) -> None:
        if name in self._recipe.commands:
            self._execute(name)

    def _execute(self, name: str) -> Execution:
        recipe, is_hook = self._recipe, name != "argv"
        execution = self._spawner.execute(
            Program(
                argv=recipe.commands[name],
                env=recipe.env,
                cwd=recipe.cwd,
                timeout_s=self._deadline - time.monotonic(),
                stdout=None if is_hook else recipe.stdout,
                stderr=recipe.stderr,
                may_linger=is_hook,  # `prepare` may start a server
            )
        )
        if execution.exit_code == 0:
            return execution
        cause = f"its {name} command: {execution.ending}" if is_hook else execution.ending
        if execution.timed_out:
            failure = timed_out(self._plan.timeout_s, execution.excerpt)
        elif execution.start_error:
            failure = Outcome("load_error", cause, permanent=True)
        elif execution.exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL):
            failure = Outcome(
                "out_of_memory", f"{cause}, as when memory runs out", execution.excerpt
            )
        else:
            failure = Outcome("runtime_error", cause, execution.excerpt)
        raise _JobFailedError(failure)


def _samples(execution: Execution, report: Report | None) -> list[float]:
    return [execution.seconds] if report is None else report.whole
