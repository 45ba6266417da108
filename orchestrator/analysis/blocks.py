"""What the statistics keep of a job, of a block, and of a series of blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple, Self

from orchestrator.journal.records import Job
from orchestrator.spec.metrics import SECONDS, USER_SECONDS, Metric
from orchestrator.stats.interval import rounding_variance
from orchestrator.stats.moments import Moments
from orchestrator.stats.rounds import trimmed

Stage = str | None
"""None for the whole."""


class Quantity(NamedTuple):
    """What gets a value of its own. Only a sweep's main metric has stages."""

    metric: str
    stage: Stage = None


def samples_of(job: Job, quantity: Quantity, main: Metric) -> Sequence[float]:
    if quantity.metric != main.name:
        return job.series.get(quantity.metric, ())
    return job.samples if quantity.stage is None else job.stages.get(quantity.stage, ())


@dataclass(slots=True)
class Visit:
    """One quantity of a job that succeeded."""

    cost: float
    """The logarithm of its median sample, negated where higher is better."""
    rounding_variance: float
    sample_count: int
    readings: dict[str, float]
    round: int
    after: str | None
    """The arm that ran just before it on the same case."""
    fall: float | None = None
    """Of the main metric: by how much its cost fell from the first half of the job to the last."""
    spare_values: dict[str, list[float]] | None = None
    """Of the main metric's: by each p99 that the job has too few values for, those that it has."""
    executions: Sequence[float] = ()
    """The samples, where they are the times of whole programs."""

    @classmethod
    def of(cls, job: Job, metric: Metric, stage: Stage, main: Metric, after: str | None) -> Self:
        samples = samples_of(job, Quantity(metric.name, stage), main)
        typical = max(median(samples), metric.resolution)
        readings, fall = {}, None
        executions: Sequence[float] = ()
        if metric is main and stage is None:
            # A program's own `bytes` or `flops` must not pass for the figure of that name.
            own = [each.name for each in job.metrics]
            readings = job.facts | {
                n: median(v) for n, v in job.series.items() if v and n not in own
            }
            fall = _fall(job, metric)
            if metric.name == SECONDS.name and USER_SECONDS.name in job.series:
                executions = samples
        resolution = job.resolution if metric is main else metric.resolution
        return cls(
            cost=metric.sign * math.log(typical),
            rounding_variance=rounding_variance(resolution, typical),
            sample_count=len(samples),
            readings=readings,
            round=job.round or 0,
            after=after,
            fall=fall,
            executions=executions,
        )


def _fall(job: Job, metric: Metric) -> float | None:
    """A single sample is set against the end of its warm-up, unless that was the cold start."""
    values = job.samples if len(job.samples) > 1 else [*job.warmup[1:][-1:], *job.samples]
    if not (half := len(values) // 2) or values[0] <= 0:
        return None
    return metric.sign * math.log(median(values[:half]) / median(values[-half:]))


@dataclass(slots=True)
class Block:
    visits: dict[tuple[str, Quantity], list[Visit]] = field(default_factory=dict)
    worked: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    jobs: list[int] = field(default_factory=list)
    """Their places in the journal, from 0."""
    set_up_s: float = 0.0
    visiting_s: dict[str, float] = field(default_factory=dict)
    """By arm."""

    @property
    def seconds(self) -> float:
        return self.set_up_s + sum(self.visiting_s.values())

    def was_retried(self, arm: str) -> bool:
        return arm in self.failed and arm in self.worked

    def rounds(self, arm: str, quantity: Quantity) -> dict[int, list[float]]:
        """The costs of its visits in each of its rounds."""
        rounds: dict[int, list[float]] = {}
        for visit in self.visits.get((arm, quantity), ()):
            rounds.setdefault(visit.round, []).append(visit.cost)
        return rounds

    def shared_rounds(
        self, arm: str, baseline: str, quantity: Quantity
    ) -> list[tuple[list[float], list[float]]]:
        """The baseline's costs, then the arm's. None count if either arm failed in this block."""
        if arm in self.failed or baseline in self.failed:
            return []
        theirs = self.rounds(baseline, quantity)
        return [(theirs[n], own) for n, own in self.rounds(arm, quantity).items() if n in theirs]

    def logs(self, arm: str, baseline: str | None, quantity: Quantity) -> list[float]:
        """For each round, the arm's cost, or its log speedup over a baseline."""
        if baseline is None:
            return [sum(own) / len(own) for own in self.rounds(arm, quantity).values()]
        shared = self.shared_rounds(arm, baseline, quantity)
        return [sum(theirs) / len(theirs) - sum(own) / len(own) for theirs, own in shared]


@dataclass(slots=True)
class Series:
    """One number per block: an arm's cost, or the log speedup of an arm over a baseline."""

    logs: Moments = field(default_factory=Moments)
    variance_floor: float = 0.0
    blocks_read: int = 0
    _squares_within: float = 0.0
    _freedom_within: int = 0
    _inverse_rounds: float = 0.0

    def add(self, rounds: Sequence[float], rounding_variance: float) -> None:
        block = trimmed(rounds)
        self.logs.add(block.mean)
        self.variance_floor += (rounding_variance - self.variance_floor) / self.logs.count
        self._inverse_rounds += (1 / len(rounds) - self._inverse_rounds) / self.logs.count
        if len(rounds) != 3:  # whose middle half is one value, with no spread
            self._squares_within += block.variance * (len(rounds) - 1)
            self._freedom_within += len(rounds) - 1

    @property
    def variance_within(self) -> float:
        """From round to round. Until a block has had several, all that there is."""
        if not self._freedom_within:
            return self.logs.variance
        return self._squares_within / self._freedom_within

    @property
    def variance_between(self) -> float:
        """What the variance of the blocks has beyond that of their rounds."""
        return max(self.logs.variance - self.variance_within * self._inverse_rounds, 0.0)
