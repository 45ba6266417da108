"""The shape of result.json. docs/run-directory.md is the contract: only add, with defaults."""

from typing import Literal

from pydantic import ConfigDict, Field

from orchestrator.journal.records import FORMAT, Commit, Purpose, Record
from orchestrator.spec.metrics import Metric
from orchestrator.vocabulary import Params, Scalar, Status, StopReason, Verdict

OF_THE_MACHINE = ("build_number", "build_commit", "gpu_info", "cpu_info")
CIRCUMSTANCES = (*OF_THE_MACHINE, "model_size", "model_type", "folder")
"""The `settings` of a foreign row that describe its run rather than tune it."""


class Measurement(Record):
    """Further keys, such as `gflops`, are figures derived from the same jobs."""

    model_config = ConfigDict(extra="allow")

    case: Params
    arm: str
    metric: str
    stage: str | None = None
    unit: str
    better: Literal["lower", "higher"]
    status: Status
    value: float | None = None
    low: float | None = None
    high: float | None = None
    label: str | None = None
    """The arm's display name, where it has one."""
    varied: Params | None = None
    """The values of `vary` that make the arm."""
    cause: str | None = None
    excerpt: str | None = None
    blocks: int | None = None
    sample_count: int | None = None
    host: str | None = None
    device: str | None = None
    source: str | None = None
    """The foreign file that it was read from."""
    samples: list[float] | None = None
    """In `unit`, where a foreign file has them. A sweep's are in its journal."""
    stddev: float | None = None
    """Of the samples behind a foreign value. They ran back to back, so it understates the noise."""
    settings: Params | None = None
    """What a foreign file states about how the value was measured."""
    backend: str | None = None
    """What a foreign file calls the arm, where `arm` had to say more."""
    side: Literal["before", "after"] | None = None
    """In the output of `compare`."""
    commit: str | None = None
    """Of an arm that has a `rev`: the full hash."""
    changes: str | None = None
    """Identifies the uncommitted changes that it had on top of that commit."""
    model: str | None = None
    """Where the model is part of the arm, and not of the case."""
    quality_reference: str | None = None
    """What its `kl_divergence` is from."""

    @property
    def shown_as(self) -> str:
        return self.label or self.arm

    @property
    def figures(self) -> dict[str, float]:
        extra = self.model_extra or {}
        return {key: value for key, value in extra.items() if isinstance(value, int | float)}


class Comparison(Record):
    case: Params
    baseline: str
    arm: str
    metric: str
    stage: str | None = None
    blocks: int
    speedup: float | None = None
    low: float | None = None
    high: float | None = None
    alpha: float
    verdict: Verdict
    stop_reason: StopReason | None
    blocks_needed: int | None = None
    seconds_needed: float | None = None
    """Of its case's time, beyond what it has had. Only where the run can go on."""
    opening_gain_pct: float | None = None
    closing_gain_pct: float | None = None
    drift_pct: float | None = None
    delta_pct: float | None = None
    """In the output of `compare`: how the value changed, whichever way is better."""


class Ranking(Record):
    """The working arms of a case that has at least two."""

    case: Params
    metric: str
    order: list[str]
    """By their estimates, the best first."""
    best: list[str]
    """Those not shown to be beaten, in that order. Empty if the arms were not interleaved."""


class Overall(Record):
    """The geometric mean of an arm's speedups."""

    baseline: str
    arm: str
    metric: str
    cases: int
    speedup: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict
    """`failed` if the arm failed on any case, though the others may still give a speedup."""
    alpha: float
    left_out: list[Params] = Field(default_factory=list)
    """The arm's cases on which either side failed, or had too few blocks."""


class OverallRanking(Record):
    """Like a case's, by the geometric mean, among the arms that worked on all of its cases."""

    metric: str
    cases: int
    order: list[str]
    best: list[str]
    left_out: list[Params] = Field(default_factory=list)
    """The cases on which no two arms could be compared."""
    lead: Overall | None = None
    """Of a sole best arm over the second. That pair was picked by its result, so α is smaller."""


class Tuning(Record):
    """The end of one case's search. The last four keys set `leader` against `baseline`."""

    case: Params
    metric: str
    arm: str | None
    """What to run: `leader` or `baseline`. None if neither works within the limits."""
    settings: Params
    """Its values of `vary`."""
    command: list[str] | None = None
    """That starts it, where its runner kind has one."""
    arm_count: int
    """Of all that could have been tried."""
    limits: dict[str, float] = Field(default_factory=dict)
    beyond_limits: dict[str, list[str]] = Field(default_factory=dict)
    """By arm, the limits that it passed."""
    baseline: str
    leader: str | None
    speedup: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None


class BisectionStep(Record):
    """Its second commit against its first. A step of the search has a bad one as its third."""

    step: int
    purpose: Purpose
    arm: str
    case: Params
    commits: list[str]
    failed: list[str]
    blocks: int
    alpha: float
    speedup: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict | None = None
    looks: Literal["good", "bad", "unclear"] | None = None
    """In place of a verdict, in a step of the search."""


class Culprits(Record):
    """One commit or a range of them, the oldest first, and its last against the one `before`."""

    culprits: list[str]
    before: str
    step: int
    speedup: float | None
    low: float | None
    high: float | None


class Bisection(Record):
    """`culprits` and its size are those of the largest of `changes`."""

    outcome: Literal["commit", "range", "several", "same", "undecided", "failed", "unfinished"]
    culprits: list[str] = Field(default_factory=list)
    speedup: float | None = None
    low: float | None = None
    high: float | None = None
    good: str
    bad: str
    commit_count: int
    metric: str
    ends: int | None
    """The step that showed the ends to differ, on the arm and case that were then followed."""
    changes: list[Culprits]
    skipped: list[str]
    steps: list[BisectionStep]
    commits: dict[str, Commit]
    """All that are mentioned, by hash, the oldest first."""


class Note(Record):
    """A caveat that belongs with the numbers."""

    kind: str
    text: str


class Result(Record):
    format: int = FORMAT
    name: str
    margin: float | None = None
    alpha: float | None = None
    """Of a sweep: the chance that any interval of its comparisons misses the truth."""
    metrics: list[Metric] = Field(default_factory=list)
    """Of a sweep: what its jobs can give, the main one first."""
    measurements: list[Measurement]
    comparisons: list[Comparison] = Field(default_factory=list)
    rankings: list[Ranking] = Field(default_factory=list)
    overall: list[Overall] = Field(default_factory=list)
    overall_rankings: list[OverallRanking] = Field(default_factory=list)
    bisection: Bisection | None = None
    notes: list[Note] = Field(default_factory=list)
    tunings: list[Tuning] = Field(default_factory=list)
    tuning: Tuning | dict[str, dict[str, Scalar | None]] | None = None
    """The only one of `tunings`. In the output of `abba`, the controls in which A and B differ."""
