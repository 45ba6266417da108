"""What a run directory stores. docs/run-directory.md is the contract: only add, with defaults."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from orchestrator.spec.cases import Case
from orchestrator.spec.metrics import Metric
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import Plan
from orchestrator.vocabulary import Params, Scalar, Status

FORMAT = 1


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class RaceStep(Record):
    dropped: list[str]
    leader: str | None = None
    """From this block on, it is being confirmed."""
    log_speedups: dict[str, float] = Field(default_factory=dict)
    """What a search made of the arms that it tried."""


class Job(Record):
    case: Params
    arm: str
    block: int
    attempt: int
    position: int
    """In the block's seeded order, from 0. A retry repeats it, and a retired arm leaves a gap."""
    host: str
    status: Status
    warmup: list[float]
    samples: list[float]
    round: int | None = None
    """In the block, from 0. Every job that is written has one; those without are in round 0."""
    closes_block: bool = False
    retires_arm: bool = False
    revives_arms: bool = False
    device_lost: bool = False
    race_step: RaceStep | None = None
    cause: str | None = None
    excerpt: str | None = None
    started: float = 0.0
    """Unix time."""
    elapsed_s: float = 0.0
    """Charged to the budget: set-up, cooldown and all."""
    set_up_s: float = 0.0
    """The part of it that went into tearing arms down and setting them up."""
    stages: dict[str, list[float]] = Field(default_factory=dict)
    resolution: float = 0.0
    series: dict[str, list[float]] = Field(default_factory=dict)
    metrics: list[Metric] = Field(default_factory=list)
    facts: dict[str, float] = Field(default_factory=dict)
    caveats: dict[str, str] = Field(default_factory=dict)
    device: str | None = None
    user_command: list[str] | None = None
    conditions: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """Before and after."""


class ArmRecord(Record):
    name: str
    backend: str
    label: str
    varied: Params
    settings: dict[str, Any]
    identity: Params
    sources: list[str]
    """Relative to the run directory."""


class Resumption(Record):
    created: datetime
    system: dict[str, Any]
    devices: dict[str, str]
    """By arm."""
    extra_budget_s: float = 0.0
    """Granted by --retry-failed."""
    budget_s: float | None = None
    """Set by --more, from the start of the run. It also lifts `plan.max_blocks`."""
    narrows: bool = False
    """Nothing was open when --more was given, so no interval is now precise enough."""
    focus: dict[str, list[str]] | None = None
    """From --more with --only or --skip: by case, the arms that get the time."""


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
    """The main one, which the jobs' `samples` are of."""
    cases: list[Case]
    arms: list[ArmRecord]
    """The baseline first, or the arm that stands in for it."""
    baseline: str
    comparison_count: int
    system: dict[str, Any]
    models: dict[str, Params] = Field(default_factory=dict)
    resumptions: list[Resumption] = Field(default_factory=list)
    other_metrics: list[Metric] = Field(default_factory=list)
    directory: Path | None = None
    """Where it was first written, which tells a copy from the original."""

    @field_validator("plan", "origin", mode="before")
    @classmethod
    def _without_later_keys(cls, raw: Any, info: ValidationInfo) -> Any:
        """A config refuses unknown keys, but a later release may have stored some."""
        known = (Plan if info.field_name == "plan" else Origin).model_fields
        return {k: v for k, v in raw.items() if k in known} if isinstance(raw, dict) else raw

    @property
    def judged(self) -> tuple[str, ...]:
        """The metrics that get verdicts."""
        return self.plan.metrics or (self.metric.name,)

    @property
    def budget_s(self) -> float | None:
        budget_s = self.plan.budget_s
        for each in self.resumptions:
            budget_s = each.budget_s or (budget_s and budget_s + each.extra_budget_s)
        return budget_s

    @property
    def extension(self) -> Resumption | None:
        """The last that gave it more time."""
        return next((each for each in reversed(self.resumptions) if each.budget_s), None)

    @property
    def focus(self) -> dict[str, list[str]] | None:
        return self.extension.focus if self.extension else None

    @property
    def hosts(self) -> set[str]:
        return {self.system["host"], *(later.system["host"] for later in self.resumptions)}

    def device_of(self, arm: ArmRecord, host: str | None) -> Scalar | None:
        for resumption in reversed(self.resumptions):
            if resumption.system["host"] == host:
                return resumption.devices.get(arm.name)
        return arm.identity.get("device")


class Member(Record):
    """One job of a multirun."""

    directory: str
    overrides: list[str]
    """Those in which it differs from the others."""
    swept: Params
    """Added to its cases in a merged result, if other members have the same cases."""
    config: dict[str, Any]


class Multirun(Record):
    format: int = FORMAT
    id: str
    name: str
    created: datetime
    command: list[str]
    origin: Origin
    members: list[Member] = Field(min_length=1)
    cases: list[Params]
    """Of all members, in the order in which to show them."""


class Commit(Record):
    hash: str
    short: str
    parents: list[str]
    author: str
    date: str
    subject: str


class Subject(Record):
    """What a bisection can follow: one arm on one case."""

    arm: str
    backend: str
    varied: Params
    case: Params


Purpose = Literal["ends", "search", "confirm", "rest"]


class Step(Record):
    """Of a bisection. Subjects, commits and steps are given by their places in its lists."""

    purpose: Purpose
    subject: int
    commits: tuple[int, ...]
    alpha: float
    """0 for `search`, which proves nothing."""


class Finding(Record):
    ends: int | None = None
    """The step that showed the ends to differ."""
    changes: list[int] = Field(default_factory=list)
    """The steps that each showed a part of that, the largest first."""


class BisectionRecord(Record):
    format: int = FORMAT
    id: str
    created: datetime
    command: list[str]
    origin: Origin
    config: dict[str, Any]
    metric: str
    commits: list[Commit] = Field(min_length=2)
    """From GOOD to BAD, each a parent of the next."""
    subjects: list[Subject] = Field(min_length=1)
    steps: list[Step] = Field(default_factory=list)
    finding: Finding | None = None
    """None until it is finished."""
