"""Measuring the steps that a bisection's search asks for, each in a run directory of its own."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from orchestrator.analysis.bisection.readings import StepReader
from orchestrator.analysis.bisection.rows import step_row
from orchestrator.analysis.bisection.search import Readings, Search
from orchestrator.analysis.bisection.stored import step_directory
from orchestrator.analysis.stored import read_tally
from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.app.bisect_plan import Bisecting
from orchestrator.app.ending import Stop, interrupted
from orchestrator.app.listener import Listener
from orchestrator.app.sweep import measure
from orchestrator.engine.run import Run
from orchestrator.engine.signals import Signalled
from orchestrator.errors import UsageError
from orchestrator.journal.records import Finding
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.reports.bisect_progress import step_line
from orchestrator.reports.wording import Wording
from orchestrator.schedule.order import Slot
from orchestrator.system.state import system_state

_TELL_EVERY_S = 15.0


class _StepIsOverError(Exception):
    pass


class _StoppedError(Exception):
    pass


@dataclass
class _Watch:
    """Ends a step from between its jobs."""

    reader: StepReader
    is_over: Callable[[StepReader], bool]
    tell: Callable[[StepReader], None]
    told: float = field(default_factory=time.monotonic)

    def before_job(self, case: CaseTally, slot: Slot) -> None:
        if case.retired:
            raise _StepIsOverError

    def after_block(self, case: CaseTally) -> None:
        if self.is_over(self.reader):
            raise _StepIsOverError
        if time.monotonic() - self.told > _TELL_EVERY_S:
            self.tell(self.reader)
            self.told = time.monotonic()


class Steps:
    """What the directory already holds is read, not measured again."""

    def __init__(
        self,
        bisecting: Bisecting,
        directory: RunDirectory,
        say: Callable[[str], None],
        retry_failed: bool = False,
        more_s: float = 0.0,
    ) -> None:
        self._bisecting, self._directory, self._say = bisecting, directory, say
        self._retry_failed, self._more_s = retry_failed, more_s
        self._record, self._plan = bisecting.record, bisecting.config.plan
        self._steps = list(self._record.steps)
        self._read: dict[int, Readings] = {}

    def run(self) -> Stop | None:
        """None if the search came to its end."""
        plan, sizes = self._plan, (len(self._record.commits), len(self._record.subjects))
        search = Search(*sizes, plan.alpha, plan.margin, plan.precision, self._measure, self._steps)
        try:
            with self._directory.being_bisected():
                self._store(search.run())
        except Signalled as signalled:
            return interrupted(signalled)
        except _StoppedError as stopped:
            stop: Stop = stopped.args[0]
            return stop
        return None

    def _store(self, finding: Finding | None = None) -> None:
        self._record = self._record.model_copy(update={"steps": self._steps, "finding": finding})
        self._directory.write(self._directory.bisection_file.name, self._record.model_dump_json())

    @cached_property
    def _system(self) -> dict[str, Any]:
        return system_state(self._record.origin.directories[0])

    def _measure(self, number: int, is_enough: Callable[[Readings], bool]) -> Readings:
        step, own = self._steps[number], step_directory(self._directory, number)
        fewest = 0 if step.purpose == "search" else self._plan.min_blocks
        before = StepReader(read_tally(own), step.commits) if own.manifest_file.exists() else None
        spent_s = before.case.spent_s if before else 0.0
        until_s = spent_s + self._more_s if before and self._is_at_a_limit(before) else 0.0

        def is_over(reader: StepReader) -> bool:
            readings = reader.read()
            if readings.failed or (len(readings.last) >= fewest and is_enough(readings)):
                return True
            return self._is_at_a_limit(reader) and reader.case.spent_s >= until_s

        retries = self._retry_failed and number not in self._read
        if before and is_over(before) and not (retries and before.read().failed):
            self._read[number] = before.read()
        elif (retries or not own.error_file.exists()) and (
            reader := self._run(number, own, is_over)
        ):
            self._more_s -= min(reader.case.spent_s - spent_s, self._more_s) if until_s else 0
            self._tell(number, reader)
        else:
            self._read[number] = Readings.of_a_refused_candidate(step)
        return self._read[number]

    def _is_at_a_limit(self, reader: StepReader) -> bool:
        case, plan = reader.case, self._plan
        is_late = plan.budget_s is not None and case.spent_s >= plan.budget_s
        return is_late or len(case.blocks) - case.revived_at >= plan.max_blocks

    def _run(
        self, number: int, own: RunDirectory, is_over: Callable[[StepReader], bool]
    ) -> StepReader | None:
        """None if its candidate could not even be identified."""
        step, readers = self._steps[number], []

        def watch(tally: Tally) -> nullcontext[_Watch]:
            readers.append(StepReader(tally, step.commits))
            return nullcontext(_Watch(readers[0], is_over, lambda r: self._tell(number, r, True)))

        self._store()
        own.error_file.unlink(missing_ok=True)
        sweep = self._bisecting.sweep_of(step, number)
        run = Run(sweep, own, self._record.command, self._say, system=self._system)
        try:
            with suppress(_StepIsOverError):
                if stop := measure(run, Listener(self._say, watch), None, self._retry_failed):
                    raise _StoppedError(stop)
        except UsageError as error:
            # The other two commits have worked, so the candidate is at fault.
            if step.purpose != "search" or own.manifest_file.exists():
                raise
            text = f"{sweep.arms[1].backend} is skipped: {sweep.redactor.text(str(error))}"
            own.write(own.error_file.name, text)
            self._say(f"warning: {text}")
            return None
        return readers[0]

    def _tell(self, number: int, reader: StepReader, so_far: bool = False) -> None:
        self._read[number] = reader.read()
        row, metric = step_row(self._record, number, self._read), self._record.metric
        known = reader.case.metrics.get(metric)
        words = Wording(metric, known.unit, known.better) if known else Wording(metric, "", "lower")
        own = (self._record.commits[commit] for commit in self._steps[number].commits)
        commits = {commit.hash: commit for commit in own}
        self._say(step_line(row, commits, words, len(self._record.subjects) > 1, so_far))
