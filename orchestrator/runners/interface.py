"""What the sweep's loop asks of a runner."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from orchestrator.runners.outcome import Outcome
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.vocabulary import Params


@dataclass(frozen=True)
class Identity:
    """What an arm is made of, for the manifest."""

    facts: Params = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    """Texts to keep in the run directory, by file name."""


class Runner(Protocol):
    def identify(self, arm: Arm) -> Identity:
        """Called for each arm before any job. May raise UsageError."""

    def run(self, case: Case, arm: Arm) -> Outcome:
        """Whatever goes wrong with the arm is an outcome, not an exception."""

    def close(self) -> None:
        """End every process that this runner started."""
