"""Joins schedule, runners, journal and stopping rule, and knows no particular runner."""

import platform
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from orchestrator.analysis.stopping import is_finished
from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.journal.records import Job, Manifest
from orchestrator.runners.interface import Runner
from orchestrator.runners.outcome import Outcome
from orchestrator.schedule.blocks import case_order, slots
from orchestrator.schedule.order import Slot
from orchestrator.schedule.turns import turns
from orchestrator.spec.sweep import Sweep

_FAILING_BLOCKS_BEFORE_RETIRING = 3


class Observer(Protocol):
    """Called only between jobs, never while one is timed."""

    def before_job(self, case: CaseTally, slot: Slot) -> None: ...

    def after_block(self, case: CaseTally) -> None: ...


@dataclass(frozen=True)
class _Contender:
    tally: CaseTally
    manifest: Manifest

    @property
    def block_count(self) -> int:
        return len(self.tally.blocks)

    @property
    def spent_s(self) -> float:
        return self.tally.spent_s

    @property
    def is_finished(self) -> bool:
        return is_finished(self.tally, self.manifest)


class Loop:
    def __init__(
        self,
        sweep: Sweep,
        tally: Tally,
        runners: Mapping[str, Runner],
        record: Callable[[Job], None],
        observer: Observer,
    ) -> None:
        self._sweep = sweep
        self._tally = tally
        self._runners = runners
        self._record = record
        self._observer = observer
        self._arms = {arm.name: arm for arm in sweep.arms}
        self._charged_until = time.monotonic()

    def run(self) -> None:
        tallies = (self._tally.cases[case.key] for case in case_order(self._sweep))
        contenders = [_Contender(case, self._tally.manifest) for case in tallies]
        for contender in turns(contenders, self._sweep.plan.budget_s):
            self._run_block(contender.tally)
            self._observer.after_block(contender.tally)

    def _run_block(self, case: CaseTally) -> None:
        waiting = slots(self._sweep, case.case, len(case.blocks))
        waiting = [slot for slot in waiting if slot.arm not in case.retired]
        position = tries = 0
        while waiting:
            slot = waiting[0]
            self._observer.before_job(case, slot)
            if self._sweep.plan.cooldown_s:
                time.sleep(self._sweep.plan.cooldown_s)
            started = time.time()
            outcome = self._runners[slot.arm].run(case.case, self._arms[slot.arm])
            tries += 1

            retires = self._should_retire(case, slot.arm, outcome, tries)
            if retires:
                waiting = [other for other in waiting if other.arm != slot.arm]
            elif outcome.status == "ok":
                del waiting[0]
            job = Job(
                case=case.case.params,
                arm=slot.arm,
                block=slot.block,
                attempt=0,
                position=position,
                host=platform.node(),
                closes_block=not waiting,
                retires_arm=retires,
                started=started,
                elapsed_s=self._charge(),
                **vars(outcome),
            )
            self._record(job)
            self._tally.add(job)
            if retires or outcome.status == "ok":
                position, tries = position + 1, 0

    def _should_retire(self, case: CaseTally, arm: str, outcome: Outcome, tries: int) -> bool:
        if outcome.status == "ok":
            return False
        earlier = _FAILING_BLOCKS_BEFORE_RETIRING - 1
        keeps_failing = sum(arm in block.failed for block in case.blocks[-earlier:]) == earlier
        return outcome.permanent or tries > self._sweep.plan.retries or keeps_failing

    def _charge(self) -> float:
        before, self._charged_until = self._charged_until, time.monotonic()
        return self._charged_until - before
