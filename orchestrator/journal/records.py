"""What a run directory stores. docs/run-directory.md is the contract: only add, with defaults."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from orchestrator.spec.cases import Case
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import Plan
from orchestrator.vocabulary import Params, Status

FORMAT = 1


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Job(Record):
    case: Params
    arm: str
    block: int
    attempt: int
    position: int
    """Among the jobs that run together, from 0. A retry repeats the position."""
    host: str
    status: Status
    warmup: list[float]
    samples: list[float]
    closes_block: bool = False
    retires_arm: bool = False
    cause: str | None = None
    excerpt: str | None = None
    started: float = 0.0
    """Unix time."""
    elapsed_s: float = 0.0
    """Charged to the budget: set-up, cooldown and all."""
    stages: dict[str, list[float]] = Field(default_factory=dict)
    resolution: float = 0.0
    series: dict[str, list[float]] = Field(default_factory=dict)
    facts: dict[str, float] = Field(default_factory=dict)


class Metric(Record):
    name: str
    unit: str
    better: Literal["lower", "higher"]


SECONDS = Metric(name="seconds", unit="s", better="lower")


class ArmRecord(Record):
    name: str
    backend: str
    label: str
    varied: Params
    settings: dict[str, Any]
    identity: Params
    sources: list[str]
    """Relative to the run directory."""


class Manifest(Record):
    format: int = FORMAT
    id: str
    name: str
    created: datetime
    command: list[str]
    origin: Origin
    seed: int
    config: dict[str, Any]
    plan: Plan
    metric: Metric
    cases: list[Case]
    arms: list[ArmRecord]
    """The baseline first, or the arm that stands in for it."""
    baseline: str
    comparison_count: int
    system: dict[str, Any]
