"""Values that never reach what is timed, as when a placeholder stands in a comment."""

from collections.abc import Iterator
from functools import cached_property

from orchestrator.runners.command.settings import CommandBackend
from orchestrator.runners.no_effect import as_caveats, kernel_settings
from orchestrator.spec.arms import Arm
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import Params


class Unused:
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._by_arm: dict[str, dict[str, str]] = {}

    def caveats(self, arm: Arm) -> dict[str, str]:
        if arm.name not in self._by_arm:
            self._by_arm[arm.name] = as_caveats(self._remarks(arm))
        return self._by_arm[arm.name]

    def _remarks(self, arm: Arm) -> Iterator[str]:
        assert isinstance(arm.settings, CommandBackend)
        varied = arm.varied.keys() & arm.settings.variables.keys()
        if names := sorted(varied - arm.settings.placeholders_that_count) + self._of_cases:
            listed = " or ".join(f"{{{name}}}" for name in names)
            yield f"the value of {listed} makes no difference to what is timed."
        yield from kernel_settings(self._sweep, arm.settings.runner, takes_threads=False)

    @cached_property
    def _of_cases(self) -> list[str]:
        """The keys in which cases differ that no arm can tell apart."""
        used: set[str] = set()
        cases = self._sweep.cases
        differing = {k for case in cases for k, _ in cases[0].params.items() ^ case.params.items()}
        for arm in self._sweep.arms:
            # A search has thousands of arms, and the first mostly settles it.
            if differing <= used or not isinstance(arm.settings, CommandBackend):
                return []
            used |= arm.settings.placeholders_that_count
        alike: dict[str, Params] = {}
        keys: set[str] = set()
        for case in self._sweep.cases:
            seen = tuple(case.params.get(name) for name in used)
            first = alike.setdefault(repr(seen), case.params)
            keys.update(key for key, _ in first.items() ^ case.params.items())
        return sorted(keys)
