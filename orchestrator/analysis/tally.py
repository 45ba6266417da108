"""The journal, reduced to one number per job and grouped into complete blocks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, median

from orchestrator.journal.records import Job, Manifest
from orchestrator.spec.cases import Case
from orchestrator.stats.interval import rounding_variance
from orchestrator.stats.moments import Moments
from orchestrator.vocabulary import case_key


@dataclass(frozen=True, slots=True)
class Visit:
    """A job that succeeded."""

    cost: float
    """The logarithm of its median sample, negated where higher is better."""
    rounding_variance: float
    sample_count: int
    readings: dict[str, float]
    after: str | None
    """The arm that ran just before it on the same case."""


@dataclass(slots=True)
class Block:
    visits: dict[str, list[Visit]] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)

    def cost(self, arm: str) -> float:
        return fmean(visit.cost for visit in self.visits[arm])

    def pairs(self, *arms: str) -> bool:
        return all(arm in self.visits and arm not in self.failed for arm in arms)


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
        self.spent_s = 0.0
        self.sign = 1 if manifest.metric.better == "lower" else -1
        self._open_attempt: tuple[int, int] | None = None
        self._open_blocks: dict[int, Block] = {}
        self._series: dict[tuple[str, str | None], Series] = {}

    @property
    def working_arms(self) -> list[str]:
        """The first is the baseline, or stands in for it."""
        return [arm for arm in self.arms if arm not in self.retired]

    def add(self, job: Job, after: str | None) -> None:
        self.spent_s += job.elapsed_s
        if self._open_attempt != (attempt := (len(self.blocks), job.attempt)):
            self._open_attempt, self._open_blocks = attempt, {}
        block = self._open_blocks.setdefault(job.block, Block())
        if job.status == "ok":
            block.visits.setdefault(job.arm, []).append(self._visit(job, after))
        else:
            block.failed.add(job.arm)
            self.failures.setdefault(job.arm, []).append(job)
            if job.retires_arm:
                self.retired[job.arm] = job
        if job.closes_block:
            self._close_blocks()

    def visits(self, arm: str) -> list[Visit]:
        return [visit for block in self.blocks for visit in block.visits.get(arm, ())]

    def series(self, arm: str, baseline: str | None = None) -> Series:
        """Kept up to date block by block, since the stopping rule asks after each."""
        series = self._series.setdefault((arm, baseline), Series())
        for block in self.blocks[series.blocks_read :]:
            if baseline is None and arm in block.visits:
                series.logs.add(block.cost(arm))
                floor = block.visits[arm][0].rounding_variance
            elif baseline is not None and block.pairs(arm, baseline):
                series.logs.add(block.cost(baseline) - block.cost(arm))
                floor = sum(block.visits[side][0].rounding_variance for side in (arm, baseline))
            else:
                continue
            series.variance_floor += (floor - series.variance_floor) / series.logs.count
        series.blocks_read = len(self.blocks)
        return series

    def _visit(self, job: Job, after: str | None) -> Visit:
        typical = median(job.samples)
        return Visit(
            cost=self.sign * math.log(typical),
            rounding_variance=rounding_variance(job.resolution, typical),
            sample_count=len(job.samples),
            readings=job.facts | {name: median(values) for name, values in job.series.items()},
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
