"""Telling a wedged device from an arm that broke, and bringing the device back."""

import os
from collections.abc import Callable
from pathlib import Path

from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.errors import StoppedShortError
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Capture, Program, Spawner
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep
from orchestrator.system.nvidia import NVML
from orchestrator.vocabulary import describe

Visitor = Callable[[Case, str], Outcome]


class DeviceWatch:
    """When an arm that has worked is about to be retired, a witness runs: another job that worked
    on the same device. If that fails too, the device is at fault. Its timings are not recorded.
    """

    def __init__(
        self,
        sweep: Sweep,
        tally: Tally,
        log_dir: Path,
        say: Callable[[str], None],
    ) -> None:
        self._sweep = sweep
        self._tally = tally
        self._resources = {arm.name: arm.settings.resources() for arm in sweep.arms}
        self._log = log_dir / "recover.log"
        self._say = say
        self._spawner = Spawner(sweep.redactor.secrets)
        self._witness: tuple[Case, Arm] | None = None
        self._testimony = ""

    def is_device_lost(self, failing: list[CaseTally], arm: str, visit: Visitor) -> bool:
        if arm not in self._tally.worked:
            return False
        self._witness = self._find_witness(failing, arm)
        return self._witness is not None and not self._witness_works(visit)

    def recover(self, visit: Visitor) -> None:
        """Returns once the witness works again."""
        assert self._witness is not None
        case, arm = self._witness
        job = " on ".join(filter(None, (arm.name, describe(case.params))))
        trouble = f"arms that worked now fail one after another, {job} too ({self._testimony})"
        command = self._sweep.plan.recover
        if command is None:
            raise StoppedShortError(
                f"{trouble}. If the device is wedged, reset it; with plan.recover=COMMAND a "
                "sweep does so itself."
            )
        self._say(f"warning: {trouble}. Running plan.recover.")
        NVML.close()
        self._log.parent.mkdir(exist_ok=True)
        execution = self._spawner.execute(
            Program(
                ["/bin/sh", "-c", command],
                dict(os.environ),
                self._sweep.origin.directories[0],
                self._sweep.plan.timeout_s,
                Capture(self._log),
                Capture(self._log),
                may_linger=True,
            )
        )
        if not self._witness_works(visit):
            raise StoppedShortError(
                f"{trouble}, and plan.recover did not help ({execution.ending}; see {self._log})."
            )

    def close(self) -> None:
        self._spawner.close()

    def _witness_works(self, visit: Visitor) -> bool:
        assert self._witness is not None
        case, arm = self._witness
        outcome = visit(case, arm.name)
        last_words = (outcome.excerpt or "").splitlines()[-1:]
        self._testimony = self._sweep.redactor.output(": ".join([str(outcome.cause), *last_words]))
        return outcome.status == "ok"

    def _find_witness(self, failing: list[CaseTally], suspect: str) -> tuple[Case, Arm] | None:
        """Another arm if there is one, and the case whose blocks are quickest."""
        arms = [a for a in self._sweep.arms if self._resources[a.name] == self._resources[suspect]]
        candidates = (
            (arm.name == suspect, case not in failing, case.spent_s / (len(case.blocks) + 1), i, j)
            for i, case in enumerate(self._tally.cases.values())
            for j, arm in enumerate(arms)
            if arm.name in case.worked
            and arm.name not in case.retired
            and not (arm.name == suspect and case in failing)
        )
        best = min(candidates, default=None)
        return None if best is None else (self._tally.manifest.cases[best[-2]], arms[best[-1]])
