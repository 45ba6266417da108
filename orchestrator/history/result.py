"""The JSON of `history`. docs/history.md is the contract: only add, with defaults."""

from datetime import datetime
from functools import cached_property
from typing import Literal

from pydantic import Field

from orchestrator.analysis.changes import Change
from orchestrator.analysis.result import Note
from orchestrator.journal.records import FORMAT, Record
from orchestrator.vocabulary import Params, Status

Axis = Literal["commits", "time"]


class Topic(Record):
    """What a series follows."""

    sweep: str
    machine: str
    case: Params
    arm: str
    """Without its `rev`."""
    label: str
    metric: str
    stage: str | None
    unit: str
    better: Literal["lower", "higher"]


class Point(Record):
    """A run, or all measurements of one revision."""

    commit: str | None
    dirty: bool
    subject: str | None
    time: datetime
    """Of its first run."""
    runs: list[str]
    status: Status
    value: float | None = None
    """As measured."""
    chained: float | None = None
    """With the machine's changes between runs taken out, where it is paired with another."""
    paired: bool = False
    """Whether the step from the point before it rests on interleaved blocks."""


class Series(Topic):
    over: Axis
    points: list[Point]


class ChangePoint(Topic):
    after: str
    """The last point before it: a commit, or over time, a time."""
    at: str
    speedup: float
    low: float
    high: float
    paired: bool
    reference: str | None = None
    """The other arm against which it was seen."""
    series: int
    """An index into the history's series, as the next two are into that one's points."""
    points: tuple[int, int]
    plausible: tuple[int, int]
    """It may also have come anywhere after the first of these, up to the second."""
    commits_between: int | None = None
    also_changed: list[Change] = Field(default_factory=list)
    """On the machine."""


class History(Record):
    format: int = FORMAT
    alpha: float
    """The chance of any change point, if nothing has changed."""
    margin: float
    series: list[Series]
    change_points: list[ChangePoint]
    notes: list[Note]

    @cached_property
    def varying(self) -> set[str]:
        """Of sweep, machine and metric, those in which its series differ."""
        keys = ("sweep", "machine", "metric")
        return {key for key in keys if len({getattr(each, key) for each in self.series}) > 1}
