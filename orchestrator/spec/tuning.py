"""What `orchestrator tune` is asked for."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Goal:
    model: dict[str, Any]
    """One entry of `models`, under its name."""
    test: str
    binaries: list[str] = field(default_factory=list)
    """The defaults of the first are the baseline."""
    concurrency: int = 1
    context: int | None = None
    max_memory_bytes: float | None = None
    max_kld: float | None = None
    text: str | None = None
