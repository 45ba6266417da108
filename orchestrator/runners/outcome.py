"""What came of one job."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from orchestrator.vocabulary import Status

if TYPE_CHECKING:  # the kernel workers do without pydantic
    from orchestrator.spec.metrics import Metric


@dataclass(frozen=True)
class Outcome:
    status: Status = "ok"
    cause: str | None = None
    """One line, for anything but `ok`."""
    excerpt: str | None = None
    """What the compiler or the program said."""
    permanent: bool = False
    """Trying again would fail the same way."""
    warmup: list[float] = field(default_factory=list)
    samples: list[float] = field(default_factory=list)
    """Of the main metric."""
    stages: dict[str, list[float]] = field(default_factory=dict)
    """Samples of named parts, each of which gets its own comparison."""
    resolution: float = 0.0
    """The timer's tick, in the unit of the samples."""
    series: dict[str, list[float]] = field(default_factory=dict)
    """The samples of other metrics, by name."""
    metrics: "list[Metric]" = field(default_factory=list)
    """What those are that the runner kind does not list, such as a program's own."""
    facts: dict[str, float] = field(default_factory=dict)
    """Numbers that describe the whole job."""
    caveats: dict[str, str] = field(default_factory=dict)
    """Notes for the result, by kind. Each is a sentence that can follow "ARM: "."""
    device: str | None = None
    """What it ran on, where only running shows that."""
    user_command: list[str] | None = None
    """What a user would run to get this arm, for the winner of a search."""


def timed_out(timeout_s: float, excerpt: str | None = None) -> Outcome:
    cause = f"no result within {timeout_s:g} s; if it is only slow, raise plan.timeout_s"
    return Outcome("timeout", cause, excerpt)
