"""One job of a command: prepare, warm-up executions, timed executions, cleanup."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from orchestrator.runners.command.own_metrics import OwnMetrics, own_metrics
from orchestrator.runners.command.reported import Report, ReportError, parse_report
from orchestrator.runners.hooks import JobFailedError, check, prepared
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Capture, Execution, Program, Spawner
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.metrics import EXIT_CODE, PEAK_MEMORY
from orchestrator.spec.plan import Plan

_USAGE = ("user_seconds", "system_seconds", "cpu_seconds", "peak_memory_bytes")
_LONGEST_LEFTOVERS_S = 1.0
_NOTABLE_SHARE = 0.1


@dataclass(frozen=True)
class Recipe:
    """What every job of one arm on one case has in common."""

    argv: list[str]
    hooks: dict[str, list[str]]
    """`prepare` and `cleanup`, if given."""
    hooks_each_execution: bool
    env: dict[str, str]
    cwd: Path
    stdout: Capture | None
    stderr: Capture
    is_reported: bool
    waits_for_leftovers: bool
    setup_hooks: dict[str, Program]
    """`setup` and `teardown`, if given."""
    stdin: str
    shown: dict[int, int]
    exit_codes: tuple[int, ...] | Literal["any"] | None


class CommandJob:
    def __init__(self, spawner: Spawner, recipe: Recipe, plan: Plan) -> None:
        self._spawner = spawner
        self._recipe = recipe
        self._plan = plan
        self._deadline = time.monotonic() + plan.timeout_s
        self._hooks = {
            name: Program(
                argv,
                recipe.env,
                recipe.cwd,
                plan.timeout_s,
                stderr=recipe.stderr,
                shown=recipe.shown,
            )
            for name, argv in recipe.hooks.items()
        }
        judged = plan.metrics or ()
        # A time that the program reports does not depend on when its processes end.
        needs_the_end = not recipe.is_reported or any(name in _USAGE for name in judged)
        self._waits = recipe.waits_for_leftovers and needs_the_end
        self._judges_memory = PEAK_MEMORY.name in judged
        self._taken: list[tuple[Execution, Report | None]] = []

    def run(self) -> Outcome:
        try:
            with prepared(self._spawner, {} if self._recipe.hooks_each_execution else self._hooks):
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
        return self.outcome(warm_ups)

    def outcome(self, warm_ups: int) -> Outcome:
        timed = self._taken[warm_ups:]
        samples = [seconds for taken in timed for seconds in _samples(*taken)]
        stages: dict[str, list[float]] = {}
        for report in (report for _, report in timed if report is not None):
            for stage, values in report.stages.items():
                stages.setdefault(stage, []).extend(values)
        tick = time.get_clock_info("perf_counter").resolution
        resolution = min(report.resolution if report else tick for _, report in timed)
        usage = {name: [getattr(execution, name) for execution, _ in timed] for name in _USAGE}
        codes = [execution.exit_code or 0 for execution, _ in timed]
        own = self._own_metrics([report for _, report in timed if report is not None])
        return Outcome(
            warmup=[seconds for taken in self._taken[:warm_ups] for seconds in _samples(*taken)],
            samples=samples,
            stages=stages,
            resolution=resolution,
            series=usage
            | {metric.name: values for metric, values in own.series.items()}
            | ({EXIT_CODE: [*map(float, codes)]} if any(codes) else {}),
            metrics=list(own.series),
            caveats=own.caveats | self._about_endings([execution for execution, _ in timed]),
        )

    def _own_metrics(self, reports: list[Report]) -> OwnMetrics:
        if not reports:
            return OwnMetrics()
        try:
            return own_metrics([report.metrics for report in reports], self._plan.metrics or ())
        except ReportError as error:
            raise JobFailedError(Outcome("runtime_error", str(error))) from None

    def _take(self) -> float:
        if not self._recipe.hooks_each_execution:
            return self._execute()
        left_s = self._deadline - time.monotonic()
        with prepared(self._spawner, self._hooks):
            self._deadline = time.monotonic() + left_s  # each hook has a timeout of its own
            seconds = self._execute()
            left_s = self._deadline - time.monotonic()
        self._spawner.end_job()
        self._deadline = time.monotonic() + left_s
        return seconds

    def _execute(self) -> float:
        return self.accept(self._spawner.execute(self.program()))

    def program(self) -> Program:
        recipe = self._recipe
        return Program(
            recipe.argv,
            recipe.env,
            recipe.cwd,
            self._deadline - time.monotonic(),
            recipe.stdout,
            recipe.stderr,
            leftovers_s=_LONGEST_LEFTOVERS_S if self._waits else 0,
            starts_small=self._judges_memory,
            stdin=recipe.stdin,
            shown=recipe.shown,
        )

    def accept(self, execution: Execution) -> float:
        """Returns its last sample. Raises JobFailedError."""
        recipe, code = self._recipe, execution.exit_code
        if code is None or not (recipe.exit_codes == "any" or code in (recipe.exit_codes or ())):
            check(execution, self._plan.timeout_s)
            if recipe.exit_codes:
                cause = "exit status 0, which is not among its exit_codes"
                raise JobFailedError(Outcome("runtime_error", cause, execution.excerpt))
        if execution.has_leftovers:
            cause = (
                f"what it started was still running {_LONGEST_LEFTOVERS_S:g} s after it ended. "
                "Make it `wait` for its work, and start a server in prepare; or, if that is no "
                "part of the work, use `leftovers: end` or `ab --leftovers end`"
            )
            raise JobFailedError(Outcome("runtime_error", cause, execution.excerpt))
        try:
            report = parse_report(execution.stdout) if recipe.is_reported else None
        except ReportError as error:
            raise JobFailedError(Outcome("runtime_error", str(error), execution.excerpt)) from None
        self._taken.append((execution, report))
        return _samples(execution, report)[-1]

    def _about_endings(self, executions: list[Execution]) -> dict[str, str]:
        caveats = {}
        if all(each.leftover_seconds > _NOTABLE_SHARE * each.seconds for each in executions):
            caveats["background"] = (
                "it ends before the processes that it starts, which are timed too."
            )
        failed = next((each for each in executions if each.exit_code), None)
        if failed and self._recipe.exit_codes == "any":
            caveats["ignored_failure"] = (
                f"it failed ({failed.ending}) and was timed all the same, so it may not have done "
                "its work."
            )
        return caveats


def _samples(execution: Execution, report: Report | None) -> list[float]:
    return [execution.seconds] if report is None else report.whole
