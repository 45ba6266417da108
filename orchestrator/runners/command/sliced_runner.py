"""Times commands in slices."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.runners.command.runner import CommandRunner
from orchestrator.runners.command.setups import are_alike
from orchestrator.runners.command.slice_check import SliceCheck, refuse
from orchestrator.runners.command.sliced import sliced_jobs
from orchestrator.runners.hooks import JobFailedError
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import SlicingSpawner
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import Params, describe


class SlicedRunner(CommandRunner):
    """A block's first visit runs all its arms, and the others collect their outcomes."""

    SPAWNER = SlicingSpawner
    _spawner: SlicingSpawner

    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        super().__init__(sweep, log_dir)
        self._cpus = cycle(sorted(os.sched_getaffinity(0)))
        self._fits_one_core: dict[str, bool] = {}
        self._present: dict[str, Arm] = {}
        self._uncollected: dict[str, Outcome] = {}
        self._collected: set[str] = set()

    def provision(self, say: Callable[[str], None]) -> dict[str, Params]:
        say("Checking with ordinary executions that these commands can be sliced.")
        try:
            for case in self.sweep.cases:
                self._check(case)
        except JobFailedError as failure:
            raise UsageError(f"{failure.outcome.cause}.") from None
        except UsageError as error:
            raise UsageError(self.sweep.redactor.text(str(error))) from None
        return {}

    def set_up(self, case: Case, arms: Sequence[Arm]) -> dict[str, Outcome]:
        """Their shuffled order is that of their first slices."""
        self._present |= {arm.name: arm for arm in arms}
        return {}

    def tear_down(self, arms: Sequence[Arm]) -> None:
        for arm in arms:
            self._present.pop(arm.name, None)
            self._uncollected.pop(arm.name, None)
            self._collected.discard(arm.name)

    def _visit(self, case: Case, arm: Arm) -> Outcome:
        self._run_setup(case, arm)
        job = partial(self._collect, case, arm)
        return self._watch.visit((case.key, arm.name), self._recipe(case, arm), job)

    def _collect(self, case: Case, arm: Arm) -> Outcome:
        if arm.name not in self._uncollected:
            recipes = {name: self._recipe(case, each) for name, each in self._present.items()}
            fresh = sliced_jobs(self._spawner, recipes, self.sweep.plan, self._cpu(case))
            # In a retry the others only keep it company, if one of them is in the journal.
            if self._collected - {arm.name}:
                return fresh[arm.name]
            self._uncollected = fresh
        self._collected.add(arm.name)
        return self._uncollected.pop(arm.name)

    def _check(self, case: Case) -> None:
        arms = [arm for arm in self.sweep.arms if case.has_arm(arm.name)]
        where = f" on {describe(case.params)}" if case.params else ""
        recipes = {f"'{arm.label}'{where}": self._recipe(case, arm) for arm in arms}
        first, *others = (recipe.setup_hooks for recipe in recipes.values())
        if not all(are_alike(first, other) for other in others):
            refuse("they run at the same time, so their setup and its directory must be the same.")
        for arm in arms:
            self._run_setup(case, arm)
        once = self.sweep.plan.model_copy(update={"samples": 1, "min_time_s": 0, "warmup": 0})
        check = SliceCheck(self._spawner, recipes, once)
        self._fits_one_core[case.key] = check.applies()
        check.agrees(self._cpu(case))

    def _cpu(self, case: Case) -> int | None:
        return next(self._cpus) if self._fits_one_core[case.key] else None
