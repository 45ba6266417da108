"""Runs llama-bench: a fresh process per job, on one test of a model or on all of them."""

import math
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.llama_output.names import parse_test
from orchestrator.runners.files import log_stem
from orchestrator.runners.hooks import HOOKS, JobFailedError, prepared
from orchestrator.runners.interface import Identity, Runner
from orchestrator.runners.llama import usage
from orchestrator.runners.llama.arguments import (
    UnsupportedSettingError,
    arguments_for_tests,
    asked_values,
    backend_arguments,
    first_process,
    is_ik,
    setting_arguments,
)
from orchestrator.runners.llama.buffers import buffer_sizes_by_test
from orchestrator.runners.llama.build import Build, inspect_build
from orchestrator.runners.llama.cases import settings_on
from orchestrator.runners.llama.devices import CPU, Wish
from orchestrator.runners.llama.file_watch import FileWatch
from orchestrator.runners.llama.model_files import ModelFiles
from orchestrator.runners.llama.outcomes import outcome_of_rows, outcome_of_silence
from orchestrator.runners.llama.placement import Placement, placement_in
from orchestrator.runners.llama.quality import Quality
from orchestrator.runners.llama.rows import Row, Test, rows_by_test
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.llama.unused import unused_in_config, unused_settings
from orchestrator.runners.llama.wrapped import Wrapped
from orchestrator.runners.no_effect import as_caveats
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Execution, Program, Spawner
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.commands import as_words
from orchestrator.spec.metrics import CPU_SECONDS
from orchestrator.spec.plan import Plan
from orchestrator.spec.sweep import Sweep
from orchestrator.system.usage import Sensors, Usage, descendants
from orchestrator.vocabulary import Params

_MOST_REPETITIONS = 1000


class LlamaRunner(Runner):
    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        super().__init__(sweep, log_dir)
        self._cwd = sweep.origin.directories[0]
        self._spawner = Spawner(sweep.redactor.secrets)
        self._judges_cpu = CPU_SECONDS.name in (sweep.plan.metrics or ())
        self._builds: dict[object, Build] = {}
        self._models = ModelFiles(sweep)
        self._quality = Quality(sweep, self._models, self._spawner, log_dir)
        self._sensors = Sensors()
        self._arms: list[Arm] = []
        """Those whose builds work."""
        self._buffers: dict[tuple[str, str], dict[str, float]] = {}
        self._repetition_s: dict[tuple[str, str], float] = {}
        self._shown: dict[tuple[str, str], tuple[object, Placement | None]] = {}
        """By case and arm, unless its last job failed: the GPUs listed, and those that it used."""
        self._watch = FileWatch(self._inspect)
        self._process_count = len(list(log_dir.glob("*.command.txt")))

    def identify(self, arm: Arm) -> Identity:
        build = self._build(_backend(arm))
        self._watch.add_build(arm.name, build)
        self._arms += [] if build.failure else [arm]
        return Identity(build.facts | self._models.identity(arm) | self._quality.identity())

    def provision(self, say: Callable[[str], None]) -> dict[str, Params]:
        if not self._arms:
            return {}
        usage.refuse_unmeasurable(self.sweep.plan.metrics or (), self._sensors)
        models = self._models.fetch(say)
        for path in self._models.paths.values():
            self._watch.add_model(Path(path))
        self._quality.measure(self._arms, say)
        return models

    def visit(self, case: Case, arm: Arm) -> Outcome:
        return self.visit_together([case], arm)[0]

    def visit_together(self, cases: Sequence[Case], arm: Arm) -> list[Outcome]:
        """The cases differ only in their test. After a crash, a new process takes the rest."""
        by_test = {_test_of(case): case for case in cases}
        outcomes: dict[Test, Outcome] = {}
        while waiting := [test for test in by_test if test not in outcomes]:
            if self.sweep.plan.tests_per_process == "auto":
                waiting = self._may_share({test: by_test[test] for test in waiting}, arm)
            tests = first_process(waiting)
            outcomes |= self._run_process({test: by_test[test] for test in tests}, arm)
        for test, case in by_test.items():
            if outcomes[test].status != "ok":
                self._shown.pop((case.key, arm.name), None)
        return [self._quality.added_to(outcomes[t], case, arm) for t, case in by_test.items()]

    def close(self) -> None:
        self._spawner.close()

    def _may_share(self, cases: dict[Test, Case], arm: Arm) -> list[Test]:
        """Each runs alone once, for its peak memory, and is never repeated for another's sake."""
        new = [test for test, case in cases.items() if (case.key, arm.name) not in self._shown]
        counts = {test: self._sample_count([case], arm) for test, case in cases.items()}
        return new[:1] or [test for test in cases if counts[test] == min(counts.values())]

    def _run_process(self, cases: dict[Test, Case], arm: Arm) -> dict[Test, Outcome]:
        """Settles at least one of the tests."""
        tests, first = list(cases), next(iter(cases.values()))
        backend = settings_on(first, arm)
        build = self._build(backend)
        if build.failure:
            return dict.fromkeys(tests, build.failure)
        if "," in (path := self._models.paths[str(backend.model)]):
            cause = f"llama-bench reads the comma in {path} as a list of models. Rename the file"
            return dict.fromkeys(tests, Outcome("load_error", cause, permanent=True))
        if refused := _refused(tests, backend, build):
            return refused

        plan = self.sweep.plan
        settings = backend_arguments(backend, build)
        argv = [backend.binary, "-m", path, "-o", str(build.output_format)]
        discarded = _discarded(plan, build)
        argv += ["-r", str(discarded + self._sample_count(list(cases.values()), arm))]
        argv += [*arguments_for_tests(tests, build.flags), *settings]
        # Only a verbose llama-bench tells which device it uses, and why it fails.
        is_shown = all((case.key, arm.name) in self._shown for case in cases.values())
        argv += ["--verbose"] * (not is_shown and "--verbose" in build.flags)
        argv += ["--progress"] * ("--progress" in build.flags)
        timeout_s = plan.timeout_s * len(tests)
        try:
            execution, used = self._execute(
                backend, argv, timeout_s, self._start_log(first, arm, argv)
            )
        except JobFailedError as error:
            return dict.fromkeys(tests, error.outcome)

        rows = rows_by_test(execution.stdout)
        self._watch.after_job(arm.name, backend, Path(path), (own[0] for own in rows.values()))
        wish = Wish(asked_values(settings, build.flags), backend.expect_backend)
        outcomes = {
            test: self._outcome(cases[test], arm, rows[test], wish, execution, discarded)
            for test in tests
            if test in rows
        }
        if len(sizes := buffer_sizes_by_test(execution.stderr or execution.stdout)) == len(rows):
            cells = [(cases[test].key, arm.name) if test in cases else ("", "") for test in rows]
            self._buffers |= zip(cells, sizes, strict=True)
        ended = usage.Ended(execution, used, rows, discarded, backend)
        whole = ended.of_the_process(with_cpu=self._judges_cpu) if len(tests) == 1 else {}
        for test, outcome in outcomes.items():
            buffers = self._buffers.get((cases[test].key, arm.name), {})
            outcomes[test] = usage.with_readings(
                outcome, whole | ended.readings(test, outcome), buffers
            )
        if unanswered := [test for test in tests if test not in rows]:
            failure = outcome_of_silence(execution, bool(outcomes), timeout_s)
            # Tests run in order, so the first without a row is the one that failed.
            blamed = unanswered if failure.status == "load_error" else unanswered[:1]
            outcomes |= dict.fromkeys(blamed, failure)
        return outcomes

    def _outcome(
        self,
        case: Case,
        arm: Arm,
        rows: list[Row],
        wish: Wish,
        execution: Execution,
        discarded: int,
    ) -> Outcome:
        cell, row = (case.key, arm.name), rows[0]
        self._repetition_s[cell] = min(row["samples_ns"]) / 1e9
        log = execution.stderr + execution.stdout  # a wrapper's terminal joins the two
        placement = self._placement(cell, row, log)
        outcome = outcome_of_rows(rows, wish, placement, execution, discarded)
        unused = [
            *unused_settings(row, wish.asked, outcome.device == CPU, log),
            *unused_in_config(self.sweep, case, arm, placement),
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

    def _execute(
        self, backend: LlamaBackend, argv: list[str], timeout_s: float, log: Path
    ) -> tuple[Execution, Usage]:
        env, limit_s = dict(os.environ) | backend.env, self.sweep.plan.timeout_s
        hooks = {
            name: Program(as_words(command), env, self._cwd, limit_s)
            for name in HOOKS
            if (command := getattr(backend, name))
        }
        try:
            with prepared(self._spawner, hooks), self._sensors.watching(descendants) as used:
                return self._place(backend).run(argv, timeout_s, log, marks=usage.MARKS), used
        finally:
            if hooks:
                self._spawner.end_job(kill_strays=not backend.wrapper)

    def _sample_count(self, cases: list[Case], arm: Arm) -> int:
        """llama-bench needs the count in advance, so `min_time_s` goes by the arm's last job."""
        plan = self.sweep.plan
        if self._judges_cpu:  # every arm must then do the same work
            return plan.samples
        shortest = min(self._repetition_s.get((case.key, arm.name), math.inf) for case in cases)
        return max(plan.samples, min(math.ceil(plan.min_time_s / shortest), _MOST_REPETITIONS))

    def _start_log(self, case: Case, arm: Arm, argv: list[str]) -> Path:
        self._process_count += 1
        self.log_dir.mkdir(exist_ok=True)
        log = self.log_dir / f"{self._process_count:05}-{log_stem(case.model or '', arm.name)}"
        line = shlex.join(self.sweep.redactor.tree(argv))
        Path(f"{log}.command.txt").write_text(line + "\n", encoding="utf-8")
        return log

    def _place(self, backend: LlamaBackend) -> Wrapped:
        return Wrapped(self._spawner, backend, self._cwd)

    def _build(self, backend: LlamaBackend) -> Build:
        key = (backend.binary, backend.wrapper, tuple(backend.env.items()))
        if key not in self._builds:
            self._builds[key] = self._inspect(backend)
        return self._builds[key]

    def _inspect(self, backend: LlamaBackend) -> Build:
        return inspect_build(self._place(backend), backend, self.sweep.plan.timeout_s)


def _backend(arm: Arm) -> LlamaBackend:
    assert isinstance(arm.settings, LlamaBackend)
    return arm.settings


def _discarded(plan: Plan, build: Build) -> int:
    """ik_llama.cpp warms up on one token, where llama.cpp reads the whole prompt."""
    return int(is_ik(build.flags)) if plan.job_warmup == "auto" else plan.job_warmup


def _test_of(case: Case) -> Test:
    test = parse_test(str(case.params["test"]))
    assert test is not None
    return test


def _refused(tests: list[Test], backend: LlamaBackend, build: Build) -> dict[Test, Outcome]:
    refused = {}
    for test in tests:
        try:
            setting_arguments(backend, build.flags)
            arguments_for_tests([test], build.flags)
        except UnsupportedSettingError as error:
            refused[test] = Outcome("unsupported", str(error), permanent=True)
    return refused
