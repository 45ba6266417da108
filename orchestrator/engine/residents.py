"""The arms that are set up at the moment, across their runners."""

import traceback
from collections.abc import Iterable, Mapping, Sequence

from orchestrator.engine.meter import Meter
from orchestrator.errors import StoppedShortError
from orchestrator.runners.interface import Runner, faults_of, is_machine_trouble
from orchestrator.runners.outcome import Outcome
from orchestrator.schedule.order import Slot
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep


class Residents:
    def __init__(self, sweep: Sweep, runners: Mapping[str, Runner], meter: Meter) -> None:
        self._arms = {arm.name: arm for arm in sweep.arms}
        self._runners = runners
        self._meter = meter
        self._failures: dict[str, Outcome | None] = {}
        """Of each arm that is set up: what its next visit will report instead of running."""
        self._awake: Runner | None = None

    def set_up(self, case: Case, names: Sequence[str]) -> dict[str, float]:
        """Returns the seconds of a sample, of the arms whose set-up has shown them."""
        outcomes: dict[str, Outcome] = {}
        with self._meter.setting_up():
            for runner, arms in self._by_runner(names).items():
                self._turn_to(runner)
                outcomes |= _set_up(runner, case, arms)
        failures = {name: outcome for name, outcome in outcomes.items() if outcome.status != "ok"}
        self._failures |= {name: failures.get(name) for name in names}
        return {name: min(outcome.warmup) for name, outcome in outcomes.items() if outcome.warmup}

    def begin(self, slot: Slot) -> None:
        self._runners[slot.arm].slot = slot

    def visit(self, cases: Sequence[Case], name: str) -> list[Outcome]:
        if name not in self._failures:
            self.set_up(cases[0], [name])
        if failure := self._failures[name]:
            return len(cases) * [failure]
        self._turn_to(self._runners[name])
        try:
            outcomes = self._runners[name].visit_together(cases, self._arms[name])
        except Exception as error:
            return len(cases) * [_as_outcome(error)]
        return [_checked(outcome) for outcome in outcomes]

    def visit_alone(self, case: Case, name: str) -> Outcome:
        """Freshly set up, and perhaps on another case. The others are set up again when due."""
        self.tear_down()
        [outcome] = self.visit([case], name)
        self.tear_down()
        return outcome

    def tear_down(self, names: Iterable[str] | None = None) -> None:
        asked = self._failures if names is None else names
        leaving = [name for name in asked if name in self._failures]
        with self._meter.setting_up():
            for runner, arms in self._by_runner(leaving).items():
                with faults_of(runner, "tear_down", StoppedShortError):
                    runner.tear_down(arms)
        for name in leaving:
            del self._failures[name]

    def tear_down_failed(self) -> None:
        """Each is set up again at its next visit."""
        self.tear_down([name for name, failure in self._failures.items() if failure])

    def _by_runner(self, names: Iterable[str]) -> dict[Runner, list[Arm]]:
        arms: dict[Runner, list[Arm]] = {}
        for name in names:
            arms.setdefault(self._runners[name], []).append(self._arms[name])
        return arms

    def _turn_to(self, runner: Runner) -> None:
        if self._awake not in (None, runner):
            with faults_of(self._awake, "rest", StoppedShortError):
                self._awake.rest()
        self._awake = runner


def _set_up(runner: Runner, case: Case, arms: Sequence[Arm]) -> dict[str, Outcome]:
    try:
        return dict(runner.set_up(case, arms) or {})
    except Exception as error:
        failure = _as_outcome(error)
    if len(arms) == 1:
        return {arms[0].name: failure}
    # An exception does not say whose fault it is, so each arm is tried alone.
    with faults_of(runner, "tear_down", StoppedShortError):
        runner.tear_down(arms)
    return {name: each for arm in arms for name, each in _set_up(runner, case, [arm]).items()}


def _checked(outcome: object) -> Outcome:
    if isinstance(outcome, Outcome):
        return outcome
    cause = f"its runner returned {type(outcome).__name__}, not an Outcome"
    return Outcome("runtime_error", cause, permanent=True)


def _as_outcome(error: Exception) -> Outcome:
    """A runner's own mistake costs the arm, not the sweep."""
    if is_machine_trouble(error):
        raise error
    cause = f"its runner raised {type(error).__name__}: {error}".splitlines()[0]
    return Outcome("runtime_error", cause, "".join(traceback.format_exception(error)))
