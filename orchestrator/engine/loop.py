"""Joins schedule, runners, journal and stopping rule, and knows no particular runner."""

import platform
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from orchestrator.analysis.race import next_race_step
from orchestrator.analysis.stopping import is_finished
from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.engine.device_watch import DeviceWatch
from orchestrator.journal.records import Job, Manifest, RaceStep
from orchestrator.runners.interface import Runner
from orchestrator.runners.outcome import Outcome
from orchestrator.schedule.blocks import group_order, slots
from orchestrator.schedule.order import Slot
from orchestrator.schedule.turns import turns
from orchestrator.spec.sweep import Sweep
from orchestrator.system.conditions import Conditions

_FAILING_BLOCKS_BEFORE_RETIRING = 3
# An arm's own doing, whatever state the device is in.
_NEVER_THE_DEVICE = ("ok", "unsupported")


class Observer(Protocol):
    """Called only between jobs, never while one is timed."""

    def before_job(self, case: CaseTally, slot: Slot) -> None: ...

    def after_block(self, case: CaseTally) -> None: ...


@dataclass(frozen=True)
class _Group:
    """Cases that share their jobs' processes. Mostly there is one."""

    cases: list[CaseTally]
    manifest: Manifest

    @property
    def due(self) -> list[CaseTally]:
        """Those that take part in the next block."""
        unfinished = [case for case in self.cases if not is_finished(case, self.manifest)]
        fewest = min((len(case.blocks) for case in unfinished), default=0)
        return [case for case in unfinished if len(case.blocks) == fewest]

    @property
    def block_count(self) -> int:
        return max(len(case.blocks) - case.revived_at for case in self.cases)

    @property
    def spent_s(self) -> float:
        return sum(case.spent_s for case in self.cases)

    @property
    def is_finished(self) -> bool:
        return not self.due


@dataclass
class _Attempt:
    """One case's part in the block that is running."""

    case: CaseTally
    number: int
    race_step: RaceStep | None
    jobs_left: dict[str, int]


class _DeviceLostError(Exception):
    pass


class Loop:
    def __init__(
        self,
        sweep: Sweep,
        tally: Tally,
        runners: Mapping[str, Runner],
        record: Callable[[Job], None],
        observer: Observer,
        watch: DeviceWatch | None = None,
    ) -> None:
        self._sweep = sweep
        self._tally = tally
        self._runners = runners
        self._record = record
        self._observer = observer
        self._watch = watch
        self._arms = {arm.name: arm for arm in sweep.arms}
        self._conditions = Conditions()
        self._charged_until = time.monotonic()

    def run(self) -> None:
        groups = [
            _Group([self._tally.cases[case.key] for case in cases], self._tally.manifest)
            for cases in group_order(self._sweep)
        ]
        for group in turns(groups, self._tally.manifest.budget_s):
            cases = group.due
            try:
                self._run_block(cases)
            except _DeviceLostError:  # the block stays open, and is redone whole
                assert self._watch is not None
                self._watch.recover()
            for case in cases:
                self._observer.after_block(case)

    def _run_block(self, cases: list[CaseTally]) -> None:
        order = slots(self._sweep, cases[0].case, len(cases[0].blocks))
        attempts = []
        for case in cases:
            if step := next_race_step(case, self._tally.manifest):
                case.apply(step)
            running = set(case.running_arms)
            jobs_left = Counter(slot.arm for slot in order if slot.arm in running)
            attempts.append(_Attempt(case, case.next_attempt, step, jobs_left))
        for position, slot in enumerate(order):
            waiting = [attempt for attempt in attempts if slot.arm in attempt.jobs_left]
            for retries_left in range(self._sweep.plan.retries, -1, -1):
                if waiting:
                    waiting = self._run_job(waiting, slot, position, retries_left)

    def _run_job(
        self, attempts: list[_Attempt], slot: Slot, position: int, retries_left: int
    ) -> list[_Attempt]:
        """Returns those that are to try again."""
        outcomes, circumstances = self._execute([attempt.case for attempt in attempts], slot)
        giving_up = {
            attempt.case: outcome
            for attempt, outcome in zip(attempts, outcomes, strict=True)
            if _should_retire(attempt.case, slot.arm, outcome, retries_left)
        }
        is_lost = self._is_device_lost(giving_up, slot.arm)
        elapsed_s = self._charge() / len(attempts)
        again = []
        for attempt, outcome in zip(attempts, outcomes, strict=True):
            case, left = attempt.case, attempt.jobs_left
            lost_here = is_lost and case in giving_up
            # The first time, the arm may be the victim; the second time, it is the cause.
            retires = case in giving_up and (not lost_here or case.has_lost_device(slot.arm))
            if retires or (outcome.status == "ok" and left[slot.arm] == 1):
                del left[slot.arm]
            elif outcome.status == "ok":
                left[slot.arm] -= 1
            else:
                again.append(attempt)
            job = Job(
                case=case.case.params,
                arm=slot.arm,
                block=slot.block,
                attempt=attempt.number,
                position=position,
                closes_block=not left,
                retires_arm=retires,
                revives_arms=case.revival_is_unrecorded,
                device_lost=lost_here,
                race_step=attempt.race_step,
                elapsed_s=elapsed_s,
                **circumstances,
                **vars(outcome),
            )
            attempt.race_step = None
            self._record(job)
            self._tally.add(job)
        if is_lost:
            raise _DeviceLostError
        return again

    def _execute(self, cases: list[CaseTally], slot: Slot) -> tuple[list[Outcome], dict[str, Any]]:
        self._observer.before_job(cases[0], slot)
        if self._sweep.plan.cooldown_s:
            time.sleep(self._sweep.plan.cooldown_s)
        runner, arm = self._runners[slot.arm], self._arms[slot.arm]
        before, started = self._conditions.read(), time.time()
        outcomes = runner.visit_together([case.case for case in cases], arm)
        after = self._conditions.read()
        conditions = {name: (value, after[name]) for name, value in before.items() if name in after}
        return outcomes, {"host": platform.node(), "started": started, "conditions": conditions}

    def _is_device_lost(self, giving_up: Mapping[CaseTally, Outcome], arm: str) -> bool:
        suspects = [case for case, got in giving_up.items() if got.status not in _NEVER_THE_DEVICE]
        return bool(suspects and self._watch and self._watch.is_device_lost(suspects, arm))

    def _charge(self) -> float:
        before, self._charged_until = self._charged_until, time.monotonic()
        return self._charged_until - before


def _should_retire(case: CaseTally, arm: str, outcome: Outcome, retries_left: int) -> bool:
    if outcome.status == "ok":
        return False
    earlier = _FAILING_BLOCKS_BEFORE_RETIRING - 1
    recent = case.blocks[case.revived_at :][-earlier:]
    keeps_failing = sum(arm in block.failed for block in recent) == earlier
    return outcome.permanent or retries_left == 0 or keeps_failing
