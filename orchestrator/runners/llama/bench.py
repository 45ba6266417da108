"""One process of llama-bench, from its command to an outcome for each of its tests."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from orchestrator.runners.hooks import JobFailedError, prepared
from orchestrator.runners.llama import usage
from orchestrator.runners.llama.arguments import (
    UnsupportedSettingError,
    arguments_for_tests,
    asked_values,
    backend_arguments,
    is_ik,
    setting_arguments,
)
from orchestrator.runners.llama.buffers import buffer_sizes_by_test
from orchestrator.runners.llama.build import Build, Builds
from orchestrator.runners.llama.cases import settings_on
from orchestrator.runners.llama.devices import CPU, Wish
from orchestrator.runners.llama.file_watch import FileWatch
from orchestrator.runners.llama.logs import Logs
from orchestrator.runners.llama.outcomes import outcome_of_rows, outcome_of_silence
from orchestrator.runners.llama.placement import Placement, placement_in
from orchestrator.runners.llama.rows import Row, Test, rows_by_test
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.llama.unused import unused_batches, unused_in_config, unused_settings
from orchestrator.runners.no_effect import as_caveats
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Execution
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.metrics import CPU_SECONDS
from orchestrator.spec.plan import Plan
from orchestrator.spec.sweep import Sweep
from orchestrator.system.usage import Sensors, Usage, descendants

_MOST_REPETITIONS = 1000


class Bench:
    """It remembers, by case and arm, what only a verbose or an earlier process can show."""

    def __init__(
        self, sweep: Sweep, builds: Builds, watch: FileWatch, sensors: Sensors, logs: Logs
    ) -> None:
        self._sweep, self._builds, self._watch = sweep, builds, watch
        self._sensors, self._logs = sensors, logs
        self._judges_cpu = CPU_SECONDS.name in (sweep.plan.metrics or ())
        self._buffers: dict[tuple[str, str], dict[str, float]] = {}
        self._repetition_s: dict[tuple[str, str], float] = {}
        self._shown: dict[tuple[str, str], tuple[object, Placement | None]] = {}
        """By case and arm, unless its last job failed: the GPUs listed, and those that it used."""

    def knows(self, case: Case, arm: Arm) -> bool:
        return (case.key, arm.name) in self._shown

    def forget(self, case: Case, arm: Arm) -> None:
        """Its next process is verbose again."""
        self._shown.pop((case.key, arm.name), None)

    def sample_count(self, cases: list[Case], arm: Arm) -> int:
        """llama-bench needs the count in advance, so `min_time_s` goes by the arm's last job."""
        plan = self._sweep.plan
        if self._judges_cpu:  # every arm must then do the same work
            return plan.samples
        shortest = min(self._repetition_s.get((case.key, arm.name), math.inf) for case in cases)
        return max(plan.samples, min(math.ceil(plan.min_time_s / shortest), _MOST_REPETITIONS))

    def run(self, cases: Mapping[Test, Case], arm: Arm, model: str) -> dict[Test, Outcome]:
        """Settles at least one of the tests. `model` is a path."""
        tests, first = list(cases), next(iter(cases.values()))
        backend = settings_on(first, arm)
        build = self._builds.of(backend)
        if refused := _refused(tests, backend, build, model):
            return refused

        settings, discarded = backend_arguments(backend, build), _discarded(self._sweep.plan, build)
        argv = [backend.binary, "-m", model, "-o", str(build.output_format)]
        argv += ["-r", str(discarded + self.sample_count(list(cases.values()), arm))]
        argv += [*arguments_for_tests(tests, build.flags), *settings]
        # Only a verbose llama-bench tells which device it uses, and why it fails.
        is_shown = all(self.knows(case, arm) for case in cases.values())
        argv += ["--verbose"] * (not is_shown and "--verbose" in build.flags)
        argv += ["--progress"] * ("--progress" in build.flags)
        timeout_s, log = self._sweep.plan.timeout_s * len(tests), self._logs.start(first, arm, argv)
        try:
            execution, used = self._execute(backend, argv, timeout_s, log)
        except JobFailedError as error:
            return dict.fromkeys(tests, error.outcome)

        rows = rows_by_test(execution.stdout)
        self._watch.after_job(arm.name, backend, Path(model), (own[0] for own in rows.values()))
        wish = Wish(asked_values(settings, build.flags), backend.expect_backend)
        outcomes = self._answered(
            cases, arm, wish, usage.Ended(execution, used, rows, discarded, backend)
        )
        if unanswered := [test for test in tests if test not in rows]:
            failure = outcome_of_silence(execution, bool(outcomes), timeout_s)
            # Tests run in order, so the first without a row is the one that failed.
            blamed = unanswered if failure.status == "load_error" else unanswered[:1]
            outcomes |= dict.fromkeys(blamed, failure)
        return outcomes

    def _execute(
        self, backend: LlamaBackend, argv: list[str], timeout_s: float, log: Path
    ) -> tuple[Execution, Usage]:
        place, spawner = self._builds.place(backend), self._builds.spawner
        hooks = place.hooks(self._sweep.plan.timeout_s)
        try:
            with prepared(spawner, hooks), self._sensors.watching(descendants) as used:
                return place.run(argv, timeout_s, log, marks=usage.MARKS), used
        finally:
            if hooks:
                spawner.end_job(kill_strays=not backend.wrapper)

    def _answered(
        self, cases: Mapping[Test, Case], arm: Arm, wish: Wish, ended: usage.Ended
    ) -> dict[Test, Outcome]:
        sizes = buffer_sizes_by_test(ended.execution.stderr or ended.execution.stdout)
        by_test = dict(zip(ended.rows, sizes, strict=True)) if len(sizes) == len(ended.rows) else {}
        whole = ended.of_the_process(with_cpu=self._judges_cpu) if len(cases) == 1 else {}
        outcomes = {}
        for test in (test for test in cases if test in ended.rows):
            cell = cases[test].key, arm.name
            self._buffers[cell] = buffers = by_test.get(test, self._buffers.get(cell, {}))
            outcome = self._outcome(cases[test], arm, ended.rows[test], wish, ended)
            outcomes[test] = usage.with_readings(
                outcome, whole | ended.readings(test, outcome), buffers
            )
        return outcomes

    def _outcome(
        self, case: Case, arm: Arm, rows: list[Row], wish: Wish, ended: usage.Ended
    ) -> Outcome:
        cell, row, execution = (case.key, arm.name), rows[0], ended.execution
        self._repetition_s[cell] = min(row["samples_ns"]) / 1e9
        log = execution.stderr + execution.stdout  # a wrapper's terminal joins the two
        placement = self._placement(cell, row, log)
        outcome = outcome_of_rows(rows, wish, placement, execution, ended.discarded)
        unused = [
            *unused_batches(row, wish.asked, self._sweep.plan),
            *unused_settings(wish.asked, outcome.device == CPU, log),
            *unused_in_config(self._sweep, case, arm, placement),
        ]
        caveats = outcome.caveats | as_caveats(unused if outcome.status == "ok" else ())
        return replace(outcome, caveats=caveats)

    def _placement(self, cell: tuple[str, str], row: Row, log: str) -> Placement | None:
        """What a verbose job has shown holds for as long as the same GPUs are listed."""
        listed = row.get("backends"), row.get("gpu_info")
        listed_then, placement = self._shown.get(cell, (None, None))
        placement = placement_in(log) or (placement if listed == listed_then else None)
        self._shown[cell] = listed, placement
        return placement


def _discarded(plan: Plan, build: Build) -> int:
    """ik_llama.cpp warms up on one token, where llama.cpp reads the whole prompt."""
    return int(is_ik(build.flags)) if plan.job_warmup == "auto" else plan.job_warmup


def _refused(
    tests: list[Test], backend: LlamaBackend, build: Build, model: str
) -> dict[Test, Outcome]:
    if build.failure:
        return dict.fromkeys(tests, build.failure)
    if "," in model:
        cause = f"llama-bench reads the comma in {model} as a list of models. Rename the file"
        return dict.fromkeys(tests, Outcome("load_error", cause, permanent=True))
    refused = {}
    for test in tests:
        try:
            setting_arguments(backend, build.flags)
            arguments_for_tests([test], build.flags)
        except UnsupportedSettingError as error:
            refused[test] = Outcome("unsupported", str(error), permanent=True)
    return refused
