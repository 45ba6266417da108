"""Gives each job a fresh llama-bench, with one test of a model or with several."""

from collections.abc import Callable, Sequence
from pathlib import Path

from orchestrator.llama_output.names import parse_test
from orchestrator.runners.interface import Identity, Runner
from orchestrator.runners.llama import usage
from orchestrator.runners.llama.arguments import (
    first_process,
)
from orchestrator.runners.llama.bench import Bench
from orchestrator.runners.llama.build import Builds, inspect_build
from orchestrator.runners.llama.cases import settings_on
from orchestrator.runners.llama.file_watch import FileWatch
from orchestrator.runners.llama.logs import Logs
from orchestrator.runners.llama.model_files import ModelFiles
from orchestrator.runners.llama.quality import Quality
from orchestrator.runners.llama.rows import Test
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Spawner
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep
from orchestrator.system.usage import Sensors
from orchestrator.vocabulary import Params


class LlamaRunner(Runner):
    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        super().__init__(sweep, log_dir)
        self._spawner = Spawner(sweep.redactor.secrets)
        cwd = sweep.origin.directories[0]
        self._builds = Builds(inspect_build, self._spawner, cwd, sweep.plan.timeout_s)
        self._models = ModelFiles(sweep)
        self._quality = Quality(sweep, self._models, self._spawner, log_dir)
        self._sensors = Sensors()
        self._watch = FileWatch(self._builds.inspect_anew)
        logs = Logs(log_dir, sweep.redactor)
        self._bench = Bench(sweep, self._builds, self._watch, self._sensors, logs)
        self._arms: list[Arm] = []
        """Those whose builds work."""

    def identify(self, arm: Arm) -> Identity:
        assert isinstance(arm.settings, LlamaBackend)
        build = self._builds.of(arm.settings)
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
        model = self._models.paths.get(str(settings_on(cases[0], arm).model), "")
        outcomes: dict[Test, Outcome] = {}
        while waiting := [test for test in by_test if test not in outcomes]:
            if self.sweep.plan.tests_per_process == "auto":
                waiting = self._may_share({test: by_test[test] for test in waiting}, arm)
            tests = first_process(waiting)
            outcomes |= self._bench.run({test: by_test[test] for test in tests}, arm, model)
        for test, case in by_test.items():
            if outcomes[test].status != "ok":
                self._bench.forget(case, arm)
        return [self._quality.added_to(outcomes[t], case, arm) for t, case in by_test.items()]

    def close(self) -> None:
        self._spawner.close()

    def _may_share(self, cases: dict[Test, Case], arm: Arm) -> list[Test]:
        """Each runs alone once, for its peak memory, and is never repeated for another's sake."""
        new = [test for test, case in cases.items() if not self._bench.knows(case, arm)]
        counts = {test: self._bench.sample_count([case], arm) for test, case in cases.items()}
        return new[:1] or [test for test in cases if counts[test] == min(counts.values())]


def _test_of(case: Case) -> Test:
    test = parse_test(str(case.params["test"]))
    assert test is not None
    return test
