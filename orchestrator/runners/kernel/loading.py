"""Getting one case's arms into their workers: audited once, then loaded afresh for every block."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import filterfalse
from typing import Any

from orchestrator.runners.kernel.crew import Crew, Loading
from orchestrator.runners.kernel.draws import Draws
from orchestrator.runners.kernel.messages import (
    REMEMBERS,
    Audit,
    Audited,
    Choose,
    InputSet,
    Load,
    Method,
    Request,
    Unload,
)
from orchestrator.runners.kernel.process import FailureError
from orchestrator.runners.kernel.recipes import Recipe
from orchestrator.runners.outcome import Outcome
from orchestrator.system.memory import available_bytes

_UNSEEN_INPUTS_TRIED = 4
_USABLE_SHARE = 0.8
_SPARE_BYTES = 256 * 2**20
_ANOTHER_WAY = (
    "it differs from another arm in `{}`, since each takes the way that is faster for it. "
    "To compare like with like, set that for all of them."
)


class Placement:
    """Which worker each arm lives in."""

    def __init__(self, crew: Crew, recipes: Mapping[str, Recipe], timeout_s: float) -> None:
        self.crew = crew
        self.recipes = recipes
        self._timeout_s = timeout_s
        self._isolated: set[str] = set()

    def key(self, name: str) -> object:
        company = None if name in self._isolated else self.recipes[name].company
        return ("arm", name) if company is None else company

    def groups(self, names: Sequence[str]) -> list[list[str]]:
        """Of those that share a worker."""
        groups: dict[object, list[str]] = {}
        for name in names:
            groups.setdefault(self.key(name), []).append(name)
        return list(groups.values())

    def loading(self, name: str) -> Loading | None:
        """None unless it is resident."""
        worker = self.crew.workers.get(self.key(name))
        return worker.residents.get(name) if worker else None

    def unload(self, names: Iterable[str], pages_kept_s: float = 0.0) -> None:
        for group in self.groups([*filter(self.loading, names)]):
            key = self.key(group[0])
            for name in group:
                del self.crew.workers[key].residents[name]
            self.crew.tidy(key, Unload(tuple(group), pages_kept_s))

    def ask(self, name: str, request: Request) -> Any:
        """Raises FailureError."""
        key = self.key(name)
        worker = self.crew.worker(key)
        try:
            advice = self.recipes[name].CRASH_ADVICE
            return worker.process.ask(request, self._timeout_s, crash_advice=advice)
        except FailureError as failure:
            if failure.outcome.status not in ("unsupported", "load_error"):
                self.crew.dismiss([key])  # a faulty kernel may have written anywhere in it
                if not failure.outcome.permanent and worker.residents.keys() - {name}:
                    self._isolated.add(name)  # it may be the victim of another's stray write
            raise


class CaseLoader:
    def __init__(
        self,
        placement: Placement,
        method: Method,
        draws: Draws,
        audits: dict[str, Audited],
        ways: dict[str, list[Recipe]],
    ) -> None:
        self._placement = placement
        self._crew = placement.crew
        self._method = method
        self._draws = draws
        self.audits = audits
        self.ways = ways
        """Of each arm to run this case. Once it is loaded, only the fastest is left."""
        self.caveats: dict[str, dict[str, str]] = {}
        self._first_choice: dict[str, float] | None = None
        self._inputs: InputSet | None = None
        self.is_one_at_a_time = False

    def load_all(self, names: Sequence[str], is_new_block: bool) -> dict[str, Outcome]:
        """Returns the failures. If the arms do not fit in memory together, none is loaded."""
        try:
            if is_new_block or self._inputs is None:
                self._inputs = self._draws.next()
            failures = self._audit_all([name for name in names if name not in self.audits])
        except FailureError as failure:
            return dict.fromkeys(names, failure.outcome)
        for name in (name for name in names if name not in failures and len(self.ways[name]) > 1):
            self._crew.stop_all()
            failures |= self._each(self._choose, [name])
        working = [name for name in names if name not in failures]
        self.is_one_at_a_time |= len(working) > 1 and not self._fit_together(working)
        assert self._inputs is not None
        kept = {name: loading for name in working if (loading := self._placement.loading(name))}
        self._placement.unload(name for name in kept if kept[name].seed != self._inputs.seed)
        if not self.is_one_at_a_time:
            failures |= self._each(self.load, [*filterfalse(self._placement.loading, working)])
        return failures

    def load(self, name: str) -> None:
        """Raises FailureError."""
        assert self._inputs is not None
        recipe, changed = self.ways[name][0], self.audits[name].changed_inputs
        key = self._placement.key(name)
        is_new, began = key not in self._crew.workers, time.monotonic()
        others = None if recipe.is_shipped else self._draws.other_than(self._inputs)
        request = Load(name, recipe, self._method, self._inputs, others, changed)
        packing_s = self._ask(name, request, self._inputs, others or self._inputs)
        self._draws.packing_s = max(self._draws.packing_s, packing_s)
        worker = self._crew.worker(key)
        worker.residents[name] = Loading(self._inputs.seed, began, time.monotonic() - began)
        if is_new:
            worker.start_s = time.monotonic() - worker.started

    def make_room(self, name: str) -> None:
        """A shared worker frees its arms when asked. A Python arm may hold memory anywhere."""
        if self._placement.recipes[name].company is None:
            self._crew.dismiss([self._placement.key(name)])

    def _choose(self, name: str) -> None:
        assert self._inputs is not None
        ways, first = self.ways[name], self._first_choice
        favourite = next((index for index, way in enumerate(ways) if way.facts == first), None)
        request = Choose(tuple(ways), favourite, self._method, self._inputs)
        self.ways[name] = [chosen] = [ways[self._ask(name, request, self._inputs)]]
        self._first_choice = first or chosen.facts
        if chosen.facts != self._first_choice:
            self.caveats[name] = {"another_way": _ANOTHER_WAY.format(", ".join(chosen.facts))}
        if self.is_one_at_a_time:
            self.make_room(name)

    def _audit_all(self, names: list[str]) -> dict[str, Outcome]:
        if not names:
            return {}
        failures = self._audit_on(names, self._draws.next(must_differ=True))
        for _ in range(_UNSEEN_INPUTS_TRIED):
            suspects = [n for n in names if n not in failures and self.audits[n].may_remember]
            if not suspects:
                break
            failures |= self._audit_on(suspects, self._draws.unseen())
        for name in (n for n in names if n not in failures and self.audits[n].may_remember):
            failures[name] = Outcome("wrong_result", REMEMBERS, permanent=True)
        for name in failures:
            self.audits.pop(name, None)
        return failures

    def _audit_on(self, names: list[str], second: InputSet) -> dict[str, Outcome]:
        first, self._inputs = self._inputs, second
        assert first is not None

        def audit(name: str) -> None:
            request = Audit(self.ways[name][0], self._method, first, second)
            self.audits[name] = self._ask(name, request, first, second)
            self.is_one_at_a_time |= available_bytes() < _SPARE_BYTES
            if self.is_one_at_a_time:
                self.make_room(name)

        return self._each(audit, names)

    def _each(self, action: Callable[[str], None], names: Sequence[str]) -> dict[str, Outcome]:
        failures: dict[str, Outcome] = {}

        def in_turn(group: Sequence[str]) -> None:
            for name in group:
                try:
                    action(name)
                    failures.pop(name, None)
                except FailureError as failure:
                    failures[name] = failure.outcome
            if worker := self._crew.workers.get(self._placement.key(group[-1])):
                worker.process.stop()

        self._crew.side_by_side(in_turn, self._placement.groups(names))
        starved = [name for name, failure in failures.items() if failure.status == "out_of_memory"]
        for name in starved if len(names) > 1 else ():
            self._crew.dismiss(self._crew.workers)
            in_turn([name])
            self.is_one_at_a_time |= name not in failures
        if starved and self.is_one_at_a_time:
            self._crew.dismiss(self._crew.workers)
        return failures

    def _ask(self, name: str, request: Request, *inputs: InputSet) -> Any:
        key = self._placement.key(name)
        try:
            self._draws.hand_over(self._crew.worker(key), *inputs)
        except FailureError:
            self._crew.dismiss([key])
            raise
        return self._placement.ask(name, request)

    def _fit_together(self, names: Sequence[str]) -> bool:
        audits = [self.audits[name] for name in filterfalse(self._placement.loading, names)]
        host_share = sum(audit.host_bytes for audit in audits) / max(available_bytes(), 1)
        return max(host_share, sum(audit.device_share for audit in audits)) <= _USABLE_SHARE
