"""Times any command: prepare, warm-up executions, timed executions, cleanup."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from orchestrator.runners.command.reported import (
    Report,
    ReportError,
    parse_report,
    printed_resolution,
)
from orchestrator.runners.files import digest_of, log_stem
from orchestrator.runners.interface import Identity
from orchestrator.runners.outcome import Outcome, timed_out
from orchestrator.runners.processes.spawner import (
    Capture,
    Execution,
    Program,
    Spawner,
    find_program,
)
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.arms import Arm
from orchestrator.spec.backends.command import CommandBackend
from orchestrator.spec.cases import Case
from orchestrator.spec.plan import Plan
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import Params, describe

_LONGEST_REPORT_BYTES = 4 * 2**20
_USAGE = ("user_seconds", "system_seconds", "peak_memory_bytes")
_SCRIPTS = (".py", ".sh", ".js", ".pl", ".rb", ".jl", ".lua", ".jar")


class _JobFailedError(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class CommandRunner:
    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        self._sweep = sweep
        self._log_dir = log_dir
        self._environment = dict(os.environ)
        self._spawner = Spawner()

    def identify(self, arm: Arm) -> Identity:
        """By its executable and the scripts it is given, unless `prepare` may build them."""
        settings = _settings(arm)
        files: dict[Path, None] = {}
        for case in self._sweep.cases if settings.prepare is None else ():
            env = self._environment | settings.environment(case.params)
            unwrapped = settings.model_copy(update={"shell": False})
            with suppress(ValueError):  # a shell line that only a shell can split
                program, *arguments = unwrapped.words(settings.argv, case.params)
                if path := find_program(program, env, settings.directory):
                    files[Path(path)] = None
                scripts = (
                    settings.directory / word for word in arguments if word.endswith(_SCRIPTS)
                )
                files.update(dict.fromkeys(scripts))
        readable = [path for path in files if os.access(path, os.R_OK) and path.is_file()]
        return Identity({"binary_sha256": digest_of(readable)} if readable else {})

    def run(self, case: Case, arm: Arm) -> Outcome:
        self._log_dir.mkdir(exist_ok=True)
        log = self._log_dir / log_stem(describe(case.params), arm.name)
        job = _Job(
            self._spawner, _settings(arm), case.params, self._sweep.plan, log, self._environment
        )
        outcome = job.run()
        self._spawner.end_job()
        return outcome

    def close(self) -> None:
        self._spawner.close()


def _settings(arm: Arm) -> CommandBackend:
    assert isinstance(arm.settings, CommandBackend)
    return arm.settings


class _Job:
    def __init__(
        self,
        spawner: Spawner,
        settings: CommandBackend,
        case: Params,
        plan: Plan,
        log: Path,
        inherited: dict[str, str],
    ) -> None:
        self._spawner = spawner
        self._settings = settings
        self._case = case
        self._plan = plan
        self._log = log
        self._env = inherited | settings.environment(case)
        self._deadline = time.monotonic() + plan.timeout_s
        self._taken: list[tuple[Execution, Report | None]] = []

    def run(self) -> Outcome:
        try:
            self._hook("prepare")
            outcome = self._measure()
        except _JobFailedError as failure:
            outcome = failure.outcome
        self._deadline = time.monotonic() + self._plan.timeout_s
        try:
            self._hook("cleanup")
        except _JobFailedError as failure:
            return failure.outcome if outcome.status == "ok" else outcome
        return outcome

    def _measure(self) -> Outcome:
        plan = self._plan
        warm_ups = len(Sampling(plan.warmup, 0, 0).warm_up(self._take, time.monotonic))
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
        resolution = time.get_clock_info("perf_counter").resolution
        if self._settings.timing == "reported":
            resolution = printed_resolution([*samples, *(v for s in stages.values() for v in s)])
        return Outcome(
            warmup=[seconds for taken in self._taken[:warm_ups] for seconds in _samples(*taken)],
            samples=samples,
            stages=stages,
            resolution=resolution,
            series={name: [getattr(execution, name) for execution, _ in timed] for name in _USAGE},
        )

    def _take(self) -> float:
        is_reported = self._settings.timing == "reported"
        stdout = None
        if is_reported or self._settings.output == "log":
            stdout = self._capture("stdout", _LONGEST_REPORT_BYTES if is_reported else 1)
        execution = self._execute(self._settings.argv, stdout, what="")
        try:
            report = parse_report(execution.stdout) if is_reported else None
        except ReportError as error:
            raise _JobFailedError(Outcome("runtime_error", str(error), execution.excerpt)) from None
        self._taken.append((execution, report))
        return _samples(execution, report)[-1]

    def _hook(self, name: str) -> None:
        if (command := getattr(self._settings, name)) is not None:
            self._execute(command, None, what=f"its {name} command: ")

    def _capture(self, stream: str, tail_bytes: int = 2**16) -> Capture:
        keep = stream == "stderr" or self._settings.output == "log"
        return Capture(Path(f"{self._log}.{stream}.log") if keep else None, tail_bytes)

    def _execute(
        self, command: str | tuple[str, ...], stdout: Capture | None, what: str
    ) -> Execution:
        execution = self._spawner.execute(
            Program(
                argv=self._settings.words(command, self._case),
                env=self._env,
                cwd=self._settings.directory,
                timeout_s=self._deadline - time.monotonic(),
                stdout=stdout,
                stderr=self._capture("stderr"),
                may_linger=bool(what),  # `prepare` may start a server
            )
        )
        if execution.exit_code == 0:
            return execution
        cause = what + execution.ending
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
