"""What the sweep's loop asks of a runner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from orchestrator.runners.outcome import Outcome
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.vocabulary import Params


@dataclass(frozen=True)
class Identity:
    """What an arm is made of, for the manifest."""

    facts: Params = field(default_factory=dict)
    """A sweep is resumed only if `device` and those that end in `sha256` are unchanged."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """Texts to keep in the run directory, by file name."""


class Runner(Protocol):
    def identify(self, arm: Arm) -> Identity:
        """Called for each arm before any job. May raise UsageError."""

    def run(self, case: Case, arm: Arm) -> Outcome:
        """Whatever goes wrong with the arm is an outcome, not an exception."""

    def close(self) -> None:
        """End every process that this runner started."""


@runtime_checkable
class ModelRunner(Protocol):
    """What a runner adds whose cases are tests of models."""

    def fetch_models(self, say: Callable[[str], None]) -> dict[str, Params]:
        """Called once, after `identify`. Returns what identifies each model."""

    def run_together(self, cases: Sequence[Case], arm: Arm) -> list[Outcome]:
        """Several tests, with the model loaded once."""
