"""Keeps a case's servers loaded for a block. Only the one that is visited may run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from orchestrator.runners.hooks import JobFailedError
from orchestrator.runners.interface import Identity, Runner
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.server.loader import Loader
from orchestrator.runners.server.openai_settings import OpenAIBackend
from orchestrator.runners.server.process import ServerProcess
from orchestrator.runners.server.resident import Resident
from orchestrator.runners.server.settings import server_backend
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.sweep import Sweep
from orchestrator.system.memory import available_bytes
from orchestrator.vocabulary import Params

_MAY_BE_CROWDING = ("load_error", "out_of_memory", "runtime_error")
_USABLE_SHARE = 0.9
_ONE_AT_A_TIME = (
    "the servers could not stay loaded together, so each was started anew for its turn. That is "
    "slower, and leaves the arms further apart in time."
)


class ServerRunner(Runner):
    def __init__(self, sweep: Sweep, log_dir: Path) -> None:
        super().__init__(sweep, log_dir)
        self._loader = Loader(sweep, log_dir)
        self._residents: dict[str, Resident] = {}
        self._loners = {arm.name for arm in sweep.arms if server_backend(arm).runs_alone}
        self._crowded: set[tuple[str, str]] = set()
        """The cases and arms that had no room beside others."""
        self._overheads: dict[tuple[str, str], int] = {}
        self._visits: dict[str, tuple[str, int]] = {}
        """Each arm's latest round, and its visit in that. A server may be started anew between."""

    def identify(self, arm: Arm) -> Identity:
        return Identity(self._loader.identify(arm))

    def provision(self, say: Callable[[str], None]) -> dict[str, Params]:
        return self._loader.provision(say)

    def set_up(self, case: Case, arms: Sequence[Arm]) -> Mapping[str, Outcome]:
        """One after another, so that each has the machine to itself while it loads."""
        failures = {}
        if len(arms) > 1:  # a block begins, perhaps again
            self._visits.clear()
        for arm in arms:
            if _is_ours(arm) and self._takes_turns(case, [each.name for each in arms]):
                continue
            try:
                self._load(case, arm)
            except JobFailedError as error:
                failures[arm.name] = error.outcome
        return failures

    def visit(self, case: Case, arm: Arm) -> Outcome:
        seed = self._seed(case)
        last, count = self._visits.get(arm.name, ("", 0))
        number = count + 1 if last == seed else 0
        try:
            if arm.name not in self._residents:
                self._load(case, arm)
            self._run_only(arm.name)
            outcome = self._residents[arm.name].visit(f"{seed}/{number}", self._loader.sensors)
        except JobFailedError as error:
            if error.outcome.status == "out_of_memory" and set(self._ours()) - {arm.name}:
                self._crowded.add((case.key, arm.name))
            return error.outcome
        self._visits[arm.name] = seed, number
        outcome = self._loader.with_remarks(outcome, case, arm)
        if (case.key, arm.name) in self._crowded:
            return replace(outcome, caveats=outcome.caveats | {"one_at_a_time": _ONE_AT_A_TIME})
        return outcome

    def rest(self) -> None:
        self._run_only(None)

    def tear_down(self, arms: Sequence[Arm]) -> None:
        self._end(arm.name for arm in arms)

    def close(self) -> None:
        try:
            self._end(self._residents)
        finally:
            self._loader.close()

    def _load(self, case: Case, arm: Arm) -> None:
        """Raises JobFailedError."""
        others = list(self._ours()) if _is_ours(arm) else []
        may_share = bool(others) and not self._takes_turns(case, [arm.name, *others])
        if may_share and self._has_room(case, arm):
            try:
                self._start(case, arm)
                return
            except JobFailedError as error:
                if error.outcome.permanent or error.outcome.status not in _MAY_BE_CROWDING:
                    raise
        self._end(others)
        self._start(case, arm)
        if may_share:  # so it was the others that stood in its way
            self._crowded.update((case.key, name) for name in (arm.name, *others))

    def _start(self, case: Case, arm: Arm) -> None:
        self.rest()
        resident = self._residents[arm.name] = self._loader.resident(case, arm)
        try:
            resident.load(self._seed(case), self._overheads.get((case.key, arm.name)))
        except JobFailedError:
            self._end([arm.name])
            raise
        self._overheads[case.key, arm.name] = resident.overhead
        self._loader.check_unchanged(case, arm)

    def _takes_turns(self, case: Case, names: Iterable[str]) -> bool:
        return any(name in self._loners or (case.key, name) in self._crowded for name in names)

    def _has_room(self, case: Case, arm: Arm) -> bool:
        """Mapped models that do not fit never fail: they would be read from disk in every visit."""
        loaded = {name: process.resident_bytes() for name, process in self._ours().items()}
        sizes = self._loader.files(case, arm)
        for other in (each for each in self.sweep.arms if each.name in loaded):
            files = self._loader.files(case, other)  # what went to a GPU is mapped no longer
            sizes |= {path: min(size, loaded[other.name][1]) for path, size in files.items()}
        guess = max(own for own, _ in loaded.values())
        return sum(sizes.values()) + guess < _USABLE_SHARE * available_bytes()

    def _ours(self) -> dict[str, ServerProcess]:
        return {name: each.process for name, each in self._residents.items() if each.process}

    def _run_only(self, name: str | None) -> None:
        ours = self._ours()
        for other in ours.keys() - {name}:
            ours[other].stop()
        if name in ours:
            ours[name].resume()

    def _end(self, names: Iterable[str]) -> None:
        with ExitStack() as stack:
            for name in [name for name in names if name in self._residents]:
                stack.callback(self._residents.pop(name).end)

    def _seed(self, case: Case) -> str:
        return f"{self.sweep.seed}/{case.key}/{self.slot.block}/{self.slot.round}"


def _is_ours(arm: Arm) -> bool:
    return not isinstance(arm.settings, OpenAIBackend) or arm.settings.argv is not None
