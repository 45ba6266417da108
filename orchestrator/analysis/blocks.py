"""What the statistics keep of a job, of a block, and of a series of blocks."""

import math
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Self

from orchestrator.journal.records import Job
from orchestrator.stats.interval import rounding_variance
from orchestrator.stats.moments import Moments

Stage = str | None
"""None for the whole."""


@dataclass(frozen=True, slots=True)
class Visit:
    """A job that succeeded, or one stage of it."""

    cost: float
    """The logarithm of its median sample, negated where higher is better."""
    rounding_variance: float
    sample_count: int
    readings: dict[str, float]
    after: str | None
    """The arm that ran just before it on the same case."""

    @classmethod
    def of(cls, job: Job, stage: Stage, after: str | None, sign: int) -> Self:
        samples = job.samples if stage is None else job.stages[stage]
        readings = job.facts | {name: median(values) for name, values in job.series.items()}
        typical = median(samples)
        return cls(
            cost=sign * math.log(typical),
            rounding_variance=rounding_variance(job.resolution, typical),
            sample_count=len(samples),
            readings=readings if stage is None else {},
            after=after,
        )


@dataclass(slots=True)
class Block:
    visits: dict[tuple[str, Stage], list[Visit]] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)

    def cost(self, arm: str, stage: Stage) -> float:
        return fmean(visit.cost for visit in self.visits[arm, stage])

    def was_retried(self, arm: str) -> bool:
        return arm in self.failed and (arm, None) in self.visits

    def pairs(self, one: str, other: str, stage: Stage) -> bool:
        return all((arm, stage) in self.visits and arm not in self.failed for arm in (one, other))


@dataclass(slots=True)
class Series:
    """One number per block: an arm's cost, or the log speedup of an arm over a baseline."""

    logs: Moments = field(default_factory=Moments)
    variance_floor: float = 0.0
    blocks_read: int = 0
