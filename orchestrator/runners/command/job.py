"""One job of a command: prepare, warm-up executions, timed executions, cleanup."""

import time
from dataclasses import dataclass
from pathlib import Path

from orchestrator.runners.command.own_metrics import OwnMetrics, own_metrics
from orchestrator.runners.command.reported import Report, ReportError, parse_report
from orchestrator.runners.hooks import HOOKS, JobFailedError, check, prepared
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Capture, Execution, Program, Spawner
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.plan import Plan

_USAGE = ("user_seconds", "system_seconds", "cpu_seconds", "peak_memory_bytes")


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


class CommandJob:
    def __init__(self, spawner: Spawner, recipe: Recipe, plan: Plan) -> None:
        self._spawner = spawner
        self._recipe = recipe
        self._plan = plan
        self._deadline = time.monotonic() + plan.timeout_s
        self._taken: list[tuple[Execution, Report | None]] = []

    def run(self) -> Outcome:
        named = (name for name in HOOKS if name in self._recipe.commands)
        hooks = {name: self._program(name, self._plan.timeout_s) for name in named}
        try:
            with prepared(self._spawner, hooks):
                return self._measure()
        except JobFailedError as failure:
            return failure.outcome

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
        usage = {name: [getattr(execution, name) for execution, _ in timed] for name in _USAGE}
        own = self._own_metrics([report for _, report in timed if report is not None])
        return Outcome(
            warmup=[seconds for taken in self._taken[:warm_ups] for seconds in _samples(*taken)],
            samples=samples,
            stages=stages,
            resolution=resolution,
            series=usage | {metric.name: values for metric, values in own.series.items()},
            metrics=list(own.series),
            caveats=own.caveats,
        )

    def _own_metrics(self, reports: list[Report]) -> OwnMetrics:
        if not reports:
            return OwnMetrics()
        try:
            return own_metrics([report.metrics for report in reports], self._plan.metrics or ())
        except ReportError as error:
            raise JobFailedError(Outcome("runtime_error", str(error))) from None

    def _take(self) -> float:
        execution = self._spawner.execute(self._program("argv", self._deadline - time.monotonic()))
        check(execution, self._plan.timeout_s)
        try:
            report = parse_report(execution.stdout) if self._recipe.is_reported else None
        except ReportError as error:
            raise JobFailedError(Outcome("runtime_error", str(error), execution.excerpt)) from None
        self._taken.append((execution, report))
        return _samples(execution, report)[-1]

    def _program(self, name: str, timeout_s: float) -> Program:
        recipe = self._recipe
        stdout = None if name in HOOKS else recipe.stdout
        return Program(
            recipe.commands[name], recipe.env, recipe.cwd, timeout_s, stdout, recipe.stderr
        )


def _samples(execution: Execution, report: Report | None) -> list[float]:
    return [execution.seconds] if report is None else report.whole
