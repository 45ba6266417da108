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
from orchestrator.runners.llama.arguments import (
    UnsupportedSettingError,
    arguments_for_tests,
    asked_values,
    backend_arguments,
    first_process,
    setting_arguments,
)
from orchestrator.runners.llama.build import Build, inspect_build
from orchestrator.runners.llama.cases import gridded_settings
from orchestrator.runners.llama.devices import CPU, Wish
from orchestrator.runners.llama.fetch import fetch
from orchestrator.runners.llama.file_watch import FileWatch
from orchestrator.runners.llama.models import Model
from orchestrator.runners.llama.outcomes import outcome_of_rows, outcome_of_silence
from orchestrator.runners.llama.placement import Placement, placement_in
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
from orchestrator.spec.metrics import CPU_SECONDS, PEAK_MEMORY
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import Params

_MOST_REPETITIONS = 1000


class LlamaRunner(Runner):
    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        super().__init__(sweep, log_dir)
        self._cwd = sweep.origin.directories[0]
        self._spawner = Spawner(sweep.redactor.secrets)
        self._judges_cpu = CPU_SECONDS.name in (sweep.plan.metrics or ())
        self._discarded = 0 if sweep.plan.job_warmup == "auto" else sweep.plan.job_warmup
        self._builds: dict[object, Build] = {}
        self._model_paths: dict[str | None, str] = {}
        self._repetition_s: dict[tuple[str, str], float] = {}
        self._shown: dict[tuple[str, str], tuple[object, Placement | None]] = {}
        """By case and arm, unless its last job failed: the GPUs listed, and those that it used."""
        self._watch = FileWatch(self._inspect)
        self._process_count = len(list(log_dir.glob("*.command.txt")))

    def identify(self, arm: Arm) -> Identity:
        build = self._build(_backend(arm))
        self._watch.add_build(arm.name, build)
        return Identity(dict(build.facts))

    def provision(self, say: Callable[[str], None]) -> dict[str, Params]:
        if all(build.failure for build in self._builds.values()):
            return {}
        names = dict.fromkeys(str(case.model) for case in self.sweep.cases)
        models = {name: fetch(name, Model(**self.sweep.config.models[name]), say) for name in names}
        self._model_paths = {name: str(facts["path"]) for name, facts in models.items()}
        for path in self._model_paths.values():
            self._watch.add_model(Path(path))
        return models

    def visit(self, case: Case, arm: Arm) -> Outcome:
        return self.visit_together([case], arm)[0]

    def visit_together(self, cases: Sequence[Case], arm: Arm) -> list[Outcome]:
        """The cases differ only in their test. After a crash, a new process takes the rest."""
        by_test = {_test_of(case): case for case in cases}
        outcomes: dict[Test, Outcome] = {}
        while waiting := [test for test in by_test if test not in outcomes]:
            outcomes |= self._run_process({t: by_test[t] for t in first_process(waiting)}, arm)
        for test, case in by_test.items():
            if outcomes[test].status != "ok":
                self._shown.pop((case.key, arm.name), None)
        return [outcomes[test] for test in by_test]

    def close(self) -> None:
        self._spawner.close()

    def _run_process(self, cases: dict[Test, Case], arm: Arm) -> dict[Test, Outcome]:
        """Settles at least one of the tests."""
        tests, first = list(cases), next(iter(cases.values()))
        backend = _backend(arm).model_copy(
            update=gridded_settings(first).model_dump(exclude_unset=True)
        )
        build = self._build(backend)
        if build.failure:
            return dict.fromkeys(tests, build.failure)
        if "," in (path := self._model_paths[first.model]):
            cause = f"llama-bench reads the comma in {path} as a list of models. Rename the file"
            return dict.fromkeys(tests, Outcome("load_error", cause, permanent=True))
        if refused := _refused(tests, backend, build):
            return refused

        plan = self.sweep.plan
        settings = backend_arguments(backend, build)
        argv = [backend.binary, "-m", path, "-o", str(build.output_format)]
        argv += ["-r", str(self._discarded + self._sample_count(list(cases.values()), arm))]
        argv += [*arguments_for_tests(tests, build.flags), *settings]
        # Only a verbose llama-bench tells which device it uses, and why it fails.
        is_shown = all((case.key, arm.name) in self._shown for case in cases.values())
        argv += ["--verbose"] * (not is_shown and "--verbose" in build.flags)
        timeout_s = plan.timeout_s * len(tests)
        try:
            execution = self._execute(backend, argv, timeout_s, self._start_log(first, arm, argv))
        except JobFailedError as error:
            return dict.fromkeys(tests, error.outcome)

        rows = rows_by_test(execution.stdout)
        self._watch.after_job(arm.name, backend, Path(path), (own[0] for own in rows.values()))
        wish = Wish(asked_values(settings, build.flags), backend.expect_backend)
        outcomes = {
            test: self._outcome(cases[test], arm, rows[test], wish, execution)
            for test in tests
            if test in rows
        }
        if unanswered := [test for test in tests if test not in rows]:
            failure = outcome_of_silence(execution, bool(outcomes), timeout_s)
            # Tests run in order, so the first without a row is the one that failed.
            blamed = unanswered if failure.status == "load_error" else unanswered[:1]
            outcomes |= dict.fromkeys(blamed, failure)
        return outcomes

    def _outcome(
        self, case: Case, arm: Arm, rows: list[Row], wish: Wish, execution: Execution
    ) -> Outcome:
        cell, row = (case.key, arm.name), rows[0]
        self._repetition_s[cell] = min(row["samples_ns"]) / 1e9
        log = execution.stderr + execution.stdout  # a wrapper's terminal joins the two
        placement = self._placement(cell, row, log)
        outcome = outcome_of_rows(rows, wish, placement, execution, self._discarded)
        unused = [
            *unused_settings(row, wish.asked, outcome.device == CPU, log),
            *unused_in_config(self.sweep, case, arm, placement),
        ]
        caveats = outcome.caveats | as_caveats(unused if outcome.status == "ok" else ())
        return replace(outcome, series=self._usage(_backend(arm), execution), caveats=caveats)

    def _placement(self, cell: tuple[str, str], row: Row, log: str) -> Placement | None:
        """What a verbose job has shown holds for as long as the same GPUs are listed."""
        listed = row.get("backends"), row.get("gpu_info")
        listed_then, placement = self._shown.get(cell, (None, None))
        placement = placement_in(log) or (placement if listed == listed_then else None)
        self._shown[cell] = listed, placement
        return placement

    def _execute(
        self, backend: LlamaBackend, argv: list[str], timeout_s: float, log: Path
    ) -> Execution:
        env, limit_s = dict(os.environ) | backend.env, self.sweep.plan.timeout_s
        hooks = {
            name: Program(as_words(command), env, self._cwd, limit_s)
            for name in HOOKS
            if (command := getattr(backend, name))
        }
        try:
            with prepared(self._spawner, hooks):
                return self._place(backend).run(argv, timeout_s, log)
        finally:
            if hooks:
                self._spawner.end_job(kill_strays=not backend.wrapper)

    def _usage(self, backend: LlamaBackend, execution: Execution) -> dict[str, list[float]]:
        """Only where the process is llama-bench, on one test."""
        if backend.wrapper or self.sweep.plan.tests_per_process == "all":
            return {}
        usage = {PEAK_MEMORY.name: [float(execution.peak_memory_bytes)]}
        return usage | ({CPU_SECONDS.name: [execution.cpu_seconds]} if self._judges_cpu else {})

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
        log = self.log_dir / f"{self._process_count:05}-{log_stem(str(case.model), arm.name)}"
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
