"""Joins schedule, runners, journal and stopping rule, and knows no particular runner."""

import math
import platform
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import ValidationError

from orchestrator.analysis.allotment import arms_due, rounds_of
from orchestrator.analysis.race import next_race_step
from orchestrator.analysis.search import Searcher, is_searching
from orchestrator.analysis.stopping import is_finished
from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.engine.device_watch import DeviceWatch
from orchestrator.engine.meter import Meter
from orchestrator.engine.residents import Residents
from orchestrator.journal.records import Job, Manifest, RaceStep
from orchestrator.runners.interface import Runner
from orchestrator.runners.outcome import Outcome
from orchestrator.schedule.blocks import group_order, set_up_order, slots
from orchestrator.schedule.order import Slot
from orchestrator.schedule.turns import long_turns, turns
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep
from orchestrator.system.conditions import Conditions

_FAILING_BLOCKS_BEFORE_RETIRING = 3
# Something may stop and continue this process all the time, as a CPU limiter does.
_MOST_TRIES_BETWEEN_PAUSES = 4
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
    seconds_left: float
    """After which a search's block ends early. Any other block is always run whole."""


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
        meter: Meter | None = None,
    ) -> None:
        self._sweep = sweep
        self._tally = tally
        self._record = record
        self._observer = observer
        self._watch = watch
        searched = tally.cases.values() if sweep.plan.search else ()
        # Before the meter starts, since their libraries are slow to import.
        self._searchers = {case: Searcher(case, tally.manifest) for case in searched}
        self._meter = meter or Meter()
        self._residents = Residents(sweep, runners, self._meter)
        self._conditions = Conditions()

    def run(self) -> None:
        groups = [
            _Group([self._tally.cases[case.key] for case in cases], self._tally.manifest)
            for cases in group_order(self._sweep)
        ]
        take_turns = long_turns if self._sweep.plan.has_rounds else turns
        with self._meter.noticing_pauses():
            for group in take_turns(groups, self._tally.manifest.budget_s):
                if self._sweep.plan.search and self._tally.is_out_of_budget:
                    break
                cases = group.due
                try:
                    self._run_block(cases)
                except _DeviceLostError:  # the block stays open, and is redone whole
                    assert self._watch is not None
                    self._watch.recover(self._residents.visit_alone)
                self._residents.tear_down()
                for case in cases:
                    self._observer.after_block(case)

    def _run_block(self, cases: list[CaseTally]) -> None:
        manifest, first = self._tally.manifest, cases[0]
        steps, due = zip(*map(self._step_and_arms, cases), strict=True)
        arms = list(dict.fromkeys(arm for own in due for arm in own))
        number, is_sequential = len(first.blocks), self._sweep.plan.order == "sequential"
        self._observer.before_job(first, Slot(number, arms[0]))
        sample_s = {} if is_sequential else self._set_up(first.case, number, arms)
        order = slots(self._sweep, first.case, number, rounds_of(first, arms, manifest, sample_s))
        counts = Counter(slot.arm for slot in order)
        attempts = [
            _Attempt(case, case.next_attempt, step, {a: counts[a] for a in own}, self._left_s(case))
            for case, step, own in zip(cases, steps, due, strict=True)
        ]
        for position, slot in enumerate(order):
            waiting = [attempt for attempt in attempts if slot.arm in attempt.jobs_left]
            for retries_left in range(self._sweep.plan.retries, -1, -1):
                if waiting:
                    waiting = self._run_job(waiting, order, position, retries_left)
            if is_sequential:  # each of its jobs counts as a block
                self._residents.tear_down()

    def _step_and_arms(self, case: CaseTally) -> tuple[RaceStep | None, list[str]]:
        manifest = self._tally.manifest
        move: RaceStep | list[str] | None = next_race_step(case, manifest)
        if is_searching(case, manifest):
            move = self._searchers[case].next_move()
        if isinstance(move, list):
            return None, move
        if move is not None:
            case.apply(move)
        return move, arms_due(case, manifest)

    def _left_s(self, case: CaseTally) -> float:
        searching = is_searching(case, self._tally.manifest)
        return self._searchers[case].seconds_left if searching else math.inf

    def _set_up(self, case: Case, block: int, arms: Sequence[str]) -> dict[str, float]:
        """Returns the seconds of a sample, where known. A pause may be why an arm timed out."""
        order = set_up_order(self._sweep, case, block, arms)
        sample_s = self._residents.set_up(case, order)
        if self._meter.forget_pause():
            self._residents.tear_down_failed()
        return sample_s

    def _run_job(
        self, attempts: list[_Attempt], order: Sequence[Slot], position: int, retries_left: int
    ) -> list[_Attempt]:
        """Returns those that are to try again."""
        slot = order[position]
        jobs, are_permanent = self._execute(attempts, slot, position)
        giving_up = {
            attempt.case: job
            for attempt, job, is_permanent in zip(attempts, jobs, are_permanent, strict=True)
            if job.status != "ok"
            and (is_permanent or retries_left == 0 or _keeps_failing(attempt.case, slot.arm))
        }
        if any(job.status != "ok" for job in jobs):
            self._residents.tear_down([slot.arm])
        is_lost = self._is_device_lost(giving_up, slot.arm)
        elapsed_s, set_up_s = (seconds / len(attempts) for seconds in self._meter.charge())
        again = []
        for attempt, job in zip(attempts, jobs, strict=True):
            case, left = attempt.case, attempt.jobs_left
            lost_here = is_lost and case in giving_up
            # The first time, the arm may be the victim; the second time, it is the cause.
            retires = case in giving_up and (not lost_here or case.has_lost_device(slot.arm))
            if retires or (job.status == "ok" and left[slot.arm] == 1):
                del left[slot.arm]
            elif job.status == "ok":
                left[slot.arm] -= 1
            else:
                again.append(attempt)
                # The block no longer counts for this arm, so this round is its last.
                rest = (s for s in order[position:] if (s.arm, s.round) == (slot.arm, slot.round))
                left[slot.arm] = sum(1 for _ in rest)
            attempt.seconds_left -= elapsed_s
            if attempt.seconds_left < 0 and attempt not in again:
                left.clear()
            bookkeeping = {
                "closes_block": not left,
                "retires_arm": retires,
                "revives_arms": case.revival_is_unrecorded,
                "device_lost": lost_here,
                "race_step": attempt.race_step,
                "elapsed_s": elapsed_s,
                "set_up_s": set_up_s,
            }
            attempt.race_step = None
            complete = job.model_copy(update=bookkeeping)
            self._record(complete)
            self._tally.add(complete)
        if is_lost:
            raise _DeviceLostError
        return again

    def _execute(
        self, attempts: list[_Attempt], slot: Slot, position: int
    ) -> tuple[list[Job], list[bool]]:
        """The jobs, and whether each failed for good. One that a pause fell into is redone."""
        for _ in range(_MOST_TRIES_BETWEEN_PAUSES):
            self._observer.before_job(attempts[0].case, slot)
            if self._sweep.plan.cooldown_s:
                time.sleep(self._sweep.plan.cooldown_s)
            self._meter.forget_pause()
            self._residents.begin(slot)
            before, started = self._conditions.read(), time.time()
            outcomes = self._residents.visit([each.case.case for each in attempts], slot.arm)
            if not self._meter.forget_pause():
                break
            if any(outcome.status != "ok" for outcome in outcomes):
                self._residents.tear_down([slot.arm])
        after = self._conditions.read()
        shared: dict[str, Any] = {
            **slot._asdict(),
            "position": position,
            "host": platform.node(),
            "started": started,
            "conditions": {
                name: (then, after[name]) for name, then in before.items() if name in after
            },
        }
        jobs = [
            self._tally.vetted(_job_of(attempt, outcome, shared))
            for attempt, outcome in zip(attempts, outcomes, strict=True)
        ]
        return jobs, [outcome.permanent for outcome in outcomes]

    def _is_device_lost(self, giving_up: Mapping[CaseTally, Job], arm: str) -> bool:
        suspects = [case for case, job in giving_up.items() if job.status not in _NEVER_THE_DEVICE]
        if not (suspects and self._watch):
            return False
        return self._watch.is_device_lost(suspects, arm, self._residents.visit_alone)


def _job_of(attempt: _Attempt, outcome: Outcome, shared: Mapping[str, Any]) -> Job:
    place = {"case": attempt.case.case.params, "attempt": attempt.number, **shared}
    try:
        return Job(**place, **vars(outcome))
    except ValidationError as error:  # the runner may be another package's
        first = error.errors()[0]
        cause = f"its runner gave an Outcome that is not valid: {first['loc'][0]}: {first['msg']}"
        return Job(**place, **vars(Outcome("runtime_error", cause)))


def _keeps_failing(case: CaseTally, arm: str) -> bool:
    if arm not in case.arms and arm not in case.worked:  # a search has many others to try
        return True
    earlier = _FAILING_BLOCKS_BEFORE_RETIRING - 1
    recent = case.recent_blocks(earlier, case.revived_at)
    return sum(arm in block.failed for block in recent) == earlier
