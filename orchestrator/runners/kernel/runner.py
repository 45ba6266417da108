"""Runs kernels and functions, which stay resident in their workers for a block."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.runners.interface import Identity, Runner
from orchestrator.runners.kernel.arm_files import ArmFiles
from orchestrator.runners.kernel.ceilings import Ceilings
from orchestrator.runners.kernel.crew import Crew
from orchestrator.runners.kernel.draws import Draws
from orchestrator.runners.kernel.loading import CaseLoader, Placement
from orchestrator.runners.kernel.messages import Audited, Draw, Forget, Method, Visit
from orchestrator.runners.kernel.process import FailureError
from orchestrator.runners.kernel.python_files import find_workload
from orchestrator.runners.kernel.recipes import Recipe
from orchestrator.runners.kernel.renewal import Renewal
from orchestrator.runners.kernel.settings import KernelBackend
from orchestrator.runners.outcome import Outcome
from orchestrator.schedule.order import seeded
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep
from orchestrator.system.opencl import NO_DEVICE
from orchestrator.system.resources import allowed_cpus
from orchestrator.workloads.functions import Function

# Otherwise one endless loop would cost a timeout on every case, and with it the others' budget.
_TIMEOUTS_BEFORE_GIVING_UP = 2
_ONE_AT_A_TIME = (
    "these arms do not fit in memory together, so they were loaded one at a time, for each visit. "
    "That puts their visits further apart, and widens the intervals."
)


class KernelRunner(Runner):
    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        super().__init__(sweep, log_dir)
        self._threads = sweep.config.threads or len(allowed_cpus())
        self._crew = Crew(self._threads, log_dir / "worker.log")
        self._recipes: dict[str, Recipe] = {}
        self._problems: dict[str, Function] = {}
        self._placement = Placement(self._crew, self._recipes, sweep.plan.timeout_s)
        self._renewal = Renewal(self._placement)
        self._ceilings = Ceilings(self._crew, self._threads, sweep.config.cache == "cold")
        self._case: Case | None = None
        self._draws: Draws | None = None
        self._loader: CaseLoader | None = None
        self._audits: dict[str, dict[str, Audited]] = {}
        self._ways: dict[str, dict[str, list[Recipe]]] = {}
        self._is_set_up: set[str] = set()
        self._has_worked: set[str] = set()
        self._timeouts: Counter[str] = Counter()

    def identify(self, arm: Arm) -> Identity:
        settings = _settings(arm)
        files = ArmFiles()
        for workload in settings.workloads:
            reference = find_workload(workload, self.sweep.origin)
            self._problems[workload] = files.function(reference)
        recipe, facts = settings.recipe(files, self._threads)
        if recipe is not None:
            self._recipes[arm.name] = recipe
        return Identity(files.hashes | facts, files.texts)

    def set_up(self, case: Case, arms: Sequence[Arm]) -> Mapping[str, Outcome]:
        outcomes = {arm.name: excuse for arm in arms if (excuse := self._excuse(arm.name))}
        names = [arm.name for arm in arms if arm.name not in outcomes]
        if not names:
            return outcomes
        loader = self._loader_of(case, _settings(arms[0]))
        for name in names:
            loader.ways.setdefault(name, self._recipes[name].ways_to_run(case.params))
        is_new_block = not self._is_set_up
        self._is_set_up.update(names)
        if is_new_block:
            self._renewal.before_block()
        outcomes |= loader.load_all(names, is_new_block)
        for name in names:
            if name in outcomes:
                self._timeouts[name] += outcomes[name].status == "timeout"
            else:
                outcomes[name] = Outcome(warmup=[loader.audits[name].sample_s])
        self._crew.stop_all()
        if self._problems:
            self._ceilings.renew(self._recipes[name] for name in names)
        return outcomes

    def visit(self, case: Case, arm: Arm) -> Outcome:
        name, loader = arm.name, self._loader
        assert loader is not None
        self._ceilings.read_if_due(self._recipes[name])
        self._crew.stop_all(but=self._placement.key(name))
        try:
            if not self._placement.loading(name):  # also after another arm's crash
                loader.load(name)
            outcome: Outcome = self._placement.ask(name, Visit(name))
        except FailureError as failure:
            self._timeouts[name] += failure.outcome.status == "timeout"
            return failure.outcome
        self._has_worked.add(name)
        [recipe] = loader.ways[name]
        caveats = (
            outcome.caveats
            | recipe.caveats
            | loader.caveats.get(name, {})
            | self._renewal.caveats(name)
        )
        if doubt := loader.audits[name].doubt:
            caveats |= {"may_keep_answers": doubt}
        if loader.is_one_at_a_time:
            self._placement.unload([name])
            loader.make_room(name)
            caveats |= {"one_at_a_time": _ONE_AT_A_TIME}
        outcome = replace(outcome, facts=outcome.facts | recipe.facts, caveats=caveats)
        arithmetic = loader.audits[name].arithmetic
        return outcome if outcome.device else self._ceilings.beside(outcome, recipe, arithmetic)

    def rest(self) -> None:
        self._crew.stop_all()

    def tear_down(self, arms: Sequence[Arm]) -> None:
        names = [arm.name for arm in arms if arm.name in self._is_set_up]
        self._is_set_up.difference_update(names)
        self._renewal.after_block(names)

    def close(self) -> None:
        self._crew.dismiss(self._crew.workers)
        if self._draws is not None:
            self._draws.close()

    def _excuse(self, name: str) -> Outcome | None:
        if name not in self._recipes:
            return Outcome("unsupported", NO_DEVICE, permanent=True)
        if self._timeouts[name] >= _TIMEOUTS_BEFORE_GIVING_UP and name not in self._has_worked:
            timeouts = self._timeouts[name]
            cause = f"not run: it timed out on {timeouts} other cases, and has finished none"
            return Outcome("incomplete", cause, permanent=True)
        return None

    def _loader_of(self, case: Case, settings: KernelBackend) -> CaseLoader:
        if self._loader is not None and case == self._case:
            return self._loader
        for key, worker in list(self._crew.workers.items()):
            if worker.seeds:
                worker.seeds, worker.residents = set(), {}
                self._crew.tidy(key, Forget())
        if self._draws is not None:
            self._draws.close()
        labels = ("workload", "model") if case.model else ("workload",)
        workload = settings.workload or case.params.get("workload")
        first = Draw(
            problem=None if workload is None else self._problems[str(workload)],
            params={key: value for key, value in case.params.items() if key not in labels},
            threads=self._threads,
            seed=seeded(self.sweep.seed, "inputs", case.key).getrandbits(64),
        )
        self._case, self._draws = case, Draws(self._crew, first)
        audits, ways = self._audits.setdefault(case.key, {}), self._ways.setdefault(case.key, {})
        self._loader = CaseLoader(self._placement, self._method(), self._draws, audits, ways)
        return self._loader

    def _method(self) -> Method:
        plan = self.sweep.plan
        devices = filter(None, (recipe.device for recipe in self._recipes.values()))
        clocks = [recipe.OWN_CLOCK for recipe in self._recipes.values()]
        return Method(
            sampling=Sampling(plan.job_warmup, plan.samples, plan.min_time_s),
            cold=self.sweep.config.cache == "cold",
            launches=None if plan.launches == "auto" else plan.launches,
            uses_gpu="device" in clocks or any(device.kind == "gpu" for device in devices),
            metrics=(*(plan.metrics or ()), *plan.limits),
            on_device_clock=clocks.count("device") == len(self.sweep.arms),
        )


def _settings(arm: Arm) -> KernelBackend:
    assert isinstance(arm.settings, KernelBackend)
    return arm.settings
