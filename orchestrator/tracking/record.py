"""What MLflow should hold for one source, as plain values that travel to the writer."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

RunStatus = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]


@dataclass(frozen=True)
class Series:
    """A metric with a step per sample."""

    values: "array[float]" = field(default_factory=lambda: array("d"))
    times_ms: "array[int]" = field(default_factory=lambda: array("q"))

    def extend(self, values: Sequence[float], time_ms: int) -> None:
        self.values.extend(values)
        self.times_ms.extend([time_ms] * len(values))


@dataclass(frozen=True)
class Run:
    key: str
    """Tells it from the source's other runs, for good."""
    name: str
    status: RunStatus
    start_ms: int
    end_ms: int
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str | None]
    """None takes away a tag that an earlier write has set."""
    series: dict[str, Series] = field(default_factory=dict)
    steps: dict[str, int] = field(default_factory=dict)
    """For those of `metrics` that are not at step 0."""


@dataclass(frozen=True)
class Record:
    id: str
    job_count: int
    """Only grows, so it tells which of two records of one source is the later."""
    parent: Run
    children: list[Run]
    artifacts: dict[str, Path | str]
    """By their path in MLflow: a file, or the text of one."""
    columns: list[str]
    """What the saved views should show of it, beyond what they always do."""
    file: Path | None
    """For a source that is one file. Its `id` then stands for its content."""


@dataclass
class Changes:
    """What a write did, in runs."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    left_deleted: int = 0
    store_is_ahead: bool = False
