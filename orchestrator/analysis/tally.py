"""The journal, reduced to one number per job and stage, and grouped into complete blocks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, median

from orchestrator.journal.records import Job, Manifest
from orchestrator.spec.cases import Case
from orchestrator.stats.interval import rounding_variance
from orchestrator.stats.moments import Moments
from orchestrator.vocabulary import case_key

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


@dataclass(slots=True)
class Block:
    visits: dict[tuple[str, Stage], list[Visit]] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)

    def cost(self, arm: str, stage: Stage) -> float:
        return fmean(visit.cost for visit in self.visits[arm, stage])

    def pairs(self, one: str, other: str, stage: Stage) -> bool:
        return all((arm, stage) in self.visits and arm not in self.failed for arm in (one, other))


@dataclass(slots=True)
class Series:
    """One number per block: an arm's cost, or the log speedup of an arm over a baseline."""

    logs: Moments = field(default_factory=Moments)
    variance_floor: float = 0.0
    blocks_read: int = 0


class CaseTally:
    def __init__(self, case: Case, manifest: Manifest) -> None:
        self.case = case
        self.arms = [arm.name for arm in manifest.arms]
        self.blocks: list[Block] = []
        self.retired: dict[str, Job] = {}
        """The job that ended each failed arm."""
        self.failures: dict[str, list[Job]] = {}
        self.host: str | None = None
        self.spent_s = 0.0
        self.sign = 1 if manifest.metric.better == "lower" else -1
        self._stages: dict[str, dict[str, None]] = {}
        self._open_attempt: int | None = None
        self._open_blocks: dict[int, Block] = {}
        self._series: dict[tuple[str, str | None, Stage], Series] = {}

    @property
    def working_arms(self) -> list[str]:
        """The first is the baseline, or stands in for it."""
        return [arm for arm in self.arms if arm not in self.retired]

    def stages(self, *arms: str) -> list[Stage]:
        """The whole, then the stages that all these arms report."""
        first, *others = (self._stages.get(arm, {}) for arm in arms)
        return [None, *(stage for stage in first if all(stage in other for other in others))]

    def add(self, job: Job, after: str | None) -> None:
        self.spent_s += job.elapsed_s
        self.host = job.host
        if self._open_attempt != job.attempt:
            self._open_attempt, self._open_blocks = job.attempt, {}
        block = self._open_blocks.setdefault(job.block, Block())
        if job.status == "ok":
            self._stages.setdefault(job.arm, {}).update(dict.fromkeys(job.stages))
            for stage in (None, *job.stages):
                block.visits.setdefault((job.arm, stage), []).append(self._visit(job, stage, after))
        else:
            block.failed.add(job.arm)
            self.failures.setdefault(job.arm, []).append(job)
            if job.retires_arm:
                self.retired[job.arm] = job
        if job.closes_block:
            self._close_blocks()

    def visits(self, arm: str, stage: Stage = None) -> list[Visit]:
        return [visit for block in self.blocks for visit in block.visits.get((arm, stage), ())]

    def series(self, arm: str, baseline: str | None = None, stage: Stage = None) -> Series:
        """Kept up to date block by block, since the stopping rule asks after each."""
        series = self._series.setdefault((arm, baseline, stage), Series())
        for block in self.blocks[series.blocks_read :]:
            if baseline is None and (arm, stage) in block.visits:
                series.logs.add(block.cost(arm, stage))
            elif baseline is not None and block.pairs(arm, baseline, stage):
                series.logs.add(block.cost(baseline, stage) - block.cost(arm, stage))
            else:
                continue
            sides = (arm,) if baseline is None else (arm, baseline)
            floor = sum(block.visits[side, stage][0].rounding_variance for side in sides)
            series.variance_floor += (floor - series.variance_floor) / series.logs.count
        series.blocks_read = len(self.blocks)
        return series

    def _visit(self, job: Job, stage: Stage, after: str | None) -> Visit:
        samples = job.samples if stage is None else job.stages[stage]
        readings = job.facts | {name: median(values) for name, values in job.series.items()}
        typical = median(samples)
        return Visit(
            cost=self.sign * math.log(typical),
            rounding_variance=rounding_variance(job.resolution, typical),
            sample_count=len(samples),
            readings=readings if stage is None else {},
            after=after,
        )

    def _close_blocks(self) -> None:
        for number, block in sorted(self._open_blocks.items()):
            if number < len(self.blocks):  # a later attempt at a block that was complete
                self.blocks[number] = block
                self._series.clear()
            else:
                self.blocks.append(block)
        self._open_attempt = None


class Tally:
    def __init__(self, manifest: Manifest, jobs: Iterable[Job] = ()) -> None:
        self.manifest = manifest
        self.cases = {case.key: CaseTally(case, manifest) for case in manifest.cases}
        self._last: Job | None = None
        for job in jobs:
            self.add(job)

    def add(self, job: Job) -> None:
        last, self._last = self._last, job
        follows = last is not None and last.case == job.case and last.status == "ok"
        self.cases[case_key(job.case)].add(job, last.arm if last and follows else None)

    @property
    def is_out_of_budget(self) -> bool:
        budget_s = self.manifest.plan.budget_s
        return budget_s is not None and sum(c.spent_s for c in self.cases.values()) >= budget_s
