"""The one reading of the journal: which jobs count, as complete blocks of one number a visit."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from typing import Self

from orchestrator.analysis.blocks import Block, Quantity, Series, Visit
from orchestrator.analysis.limits import load_of
from orchestrator.analysis.question import View
from orchestrator.analysis.tails import spare_values, tails_of
from orchestrator.analysis.vetting import vetted
from orchestrator.errors import UsageError
from orchestrator.journal.records import Job, Manifest, RaceStep
from orchestrator.journal.run_directory import Skimmed
from orchestrator.spec.cases import Case
from orchestrator.spec.metrics import Metric
from orchestrator.vocabulary import case_key


class CaseTally:
    def __init__(self, case: Case, manifest: Manifest, metrics: Mapping[str, Metric]) -> None:
        self.case = case
        self.space = [arm.name for arm in manifest.arms if case.has_arm(arm.name)]
        self.arms = self.space
        """Those that get verdicts. Of a search's, that is the baseline and the leader."""
        self._wanted = set(self.space)
        self._is_search, self._limits = manifest.plan.search, manifest.plan.limits
        self.metrics = metrics
        self.main = Quantity(manifest.metric.name)
        self._judged = manifest.judged
        self._others = [name for name in manifest.judged if name != self.main.metric]
        self._tails = tails_of(manifest.other_metrics)
        self._attempts: dict[int, int] = {}
        self.restart()

    def restart(self) -> None:
        """Forget every job. No comparison may span two machines."""
        self.blocks: list[Block] = []
        self.worked: set[str] = set()
        self.retired: dict[str, Job] = {}
        """The job that ended each failed arm."""
        self.failures: dict[str, list[Job]] = {}
        self.caveats: dict[tuple[str, str], str] = {}
        """The first of each kind, by kind and arm."""
        self.devices: dict[str, str] = {}
        """Of the arms whose jobs name one."""
        self.revived_at = 0
        """The block from which the plan's limits count."""
        self.revival_is_unrecorded = False
        self.raced_out: set[str] = set()
        self._lead(RaceStep(dropped=[]), 0)
        self.loads: dict[str, dict[str, float]] = {}
        """By arm, then by limit: the most that a job has used of it. Above 1 is too much."""
        self.commands: dict[str, list[str]] = {}
        self.host: str | None = None
        self.spent_s = 0.0
        """On complete blocks. Were a broken one charged, the budget might forbid redoing it."""
        self._open_s = 0.0
        self._visiting_s: dict[str, float] = {}
        self._blocks_timed = 0
        self._stages: dict[str, dict[str, None]] = {}
        self._open_attempt: int | None = None
        self._open_blocks: dict[int, Block] = {}

    def revive(self) -> None:
        """The retired arms come back, and the case gets its blocks anew."""
        self.retired.clear()
        self.revived_at = len(self.blocks)
        self.revival_is_unrecorded = True
        if self._is_search:
            self._lead(RaceStep(dropped=[]), 0)

    def apply(self, step: RaceStep) -> None:
        self.raced_out.update(step.dropped)
        if step.leader is not None:
            self._lead(step, len(self.blocks))

    @property
    def counts_from(self) -> int:
        """The first block that `plan.max_blocks` counts."""
        return max(self.revived_at, self.confirmed_from * self._is_search)

    @property
    def tried_arms(self) -> set[str]:
        return set(self.retired).union(*(block.worked for block in self.blocks))

    def passed_limits(self, arm: str) -> list[str]:
        return [name for name, load in self.loads.get(arm, {}).items() if load > 1]

    def is_eligible(self, arm: str) -> bool:
        """Whether it can be the answer of a search."""
        return arm in self.worked and arm not in self.retired and not self.passed_limits(arm)

    @property
    def baseline(self) -> str:
        """Or the arm that stands in for it."""
        return next((arm for arm in self.arms if arm not in self.retired), self.arms[0])

    @property
    def working_arms(self) -> list[str]:
        """The baseline first."""
        return [arm for arm in self.arms if arm not in self.retired]

    @property
    def running_arms(self) -> list[str]:
        """Those that take part in the next block, the baseline first."""
        working = self.working_arms
        return working[:1] + [arm for arm in working[1:] if arm not in self.raced_out]

    @property
    def next_attempt(self) -> int:
        return self._attempts.get(len(self.blocks), -1) + 1

    def has_lost_device(self, arm: str) -> bool:
        return any(job.device_lost for job in self.failures.get(arm, ()))

    def blocks_of(self, *arms: str) -> list[Block]:
        return self.blocks[self._first_block(*arms) :]

    def from_arm(self, arm: str) -> Self:
        """The same blocks with this arm as the baseline, and only the working arms after it."""
        later, working = copy(self), self.working_arms
        later.arms = working[working.index(arm) :]
        return later

    def quantities(self, *arms: str) -> list[Quantity]:
        """The main metric, its stages that all these arms report, and the other metrics."""
        first, *others = (self._stages.get(arm, {}) for arm in arms)
        stages = (stage for stage in first if all(stage in other for other in others))
        parts = (Quantity(self.main.metric, stage) for stage in stages)
        return [self.main, *parts, *map(Quantity, self._others)]

    def judged(self, *arms: str) -> list[Quantity]:
        """Those that get a verdict."""
        return [each for each in self.quantities(*arms) if each.metric in self._judged]

    def add(self, job: Job, place: int, after: str | None) -> None:
        if self.host not in (None, job.host):
            self.restart()
        if job.revives_arms:
            self.revive()
            self.revival_is_unrecorded = False
        if job.race_step is not None:
            self.apply(job.race_step)
        self.host = job.host
        self._attempts[job.block] = job.attempt
        if self._open_attempt != job.attempt:
            self._open_attempt, self._open_blocks, self._open_s = job.attempt, {}, 0.0
        self._open_s += job.elapsed_s
        block = self._open_blocks.setdefault(job.block, Block())
        block.jobs.append(place)
        block.set_up_s += job.set_up_s
        for kind, text in job.caveats.items() if job.arm in self._wanted else ():
            self.caveats.setdefault((kind, job.arm), text)
        if job.status == "ok":
            block.visiting_s[job.arm] = (
                block.visiting_s.get(job.arm, 0) + job.elapsed_s - job.set_up_s
            )
            if job.arm in self._wanted:
                self._add_visit(block, job, after)
        else:
            block.failed.add(job.arm)
            self.failures.setdefault(job.arm, []).append(job)
            if job.retires_arm:
                self.retired[job.arm] = job
        if job.closes_block:
            self._close_blocks()

    def add_time(self, skimmed: Skimmed) -> None:
        self._open_s += skimmed.elapsed_s
        if block := self._open_blocks.get(skimmed.like.block):
            arm = skimmed.like.arm
            block.visiting_s[arm] = block.visiting_s.get(arm, 0) + skimmed.elapsed_s

    def visits(self, arm: str, quantity: Quantity | None = None) -> list[Visit]:
        key = arm, quantity or self.main
        return [visit for block in self.blocks_of(arm) for visit in block.visits.get(key, ())]

    def series(
        self, arm: str, baseline: str | None = None, quantity: Quantity | None = None
    ) -> Series:
        """By default of the first metric that gets a verdict.

        Kept up to date block by block, since the stopping rule asks after each.
        """
        quantity = quantity or Quantity(self._judged[0])
        sides = (arm,) if baseline is None else (arm, baseline)
        if (series := self._series.get((arm, baseline, quantity))) is None:
            series = Series(blocks_read=self._first_block(*sides))
            self._series[arm, baseline, quantity] = series
        for block in self.blocks[series.blocks_read :]:
            if logs := block.logs(arm, baseline, quantity):
                floor = sum(block.visits[side, quantity][0].rounding_variance for side in sides)
                series.add(logs, floor)
        series.blocks_read = len(self.blocks)
        return series

    def visiting_s(self) -> Mapping[str, float]:
        """By arm, over all blocks. Kept up to date as `series` is."""
        for block in self.blocks[self._blocks_timed :]:
            for arm, seconds in block.visiting_s.items():
                self._visiting_s[arm] = self._visiting_s.get(arm, 0) + seconds
        self._blocks_timed = len(self.blocks)
        return self._visiting_s

    def recent_blocks(self, count: int, since: int = 0) -> list[Block]:
        return self.blocks[max(since, len(self.blocks) - count) :]

    def _first_block(self, *arms: str) -> int:
        """Those that chose a race's leader would flatter it, but a dropped arm has no others."""
        if self._is_search:
            return self.confirmed_from if set(arms) <= set(self.arms) else 0
        return self.confirmed_from if self.leader in arms and self.raced_out.isdisjoint(arms) else 0

    def _lead(self, step: RaceStep, block: int) -> None:
        self.leader, self.confirmed_from = step.leader, block
        self.log_speedups = step.log_speedups
        self._series: dict[tuple[str, str | None, Quantity], Series] = {}
        if self._is_search:
            self.arms = self.space[:1] + [arm for arm in self.space[1:] if arm == step.leader]

    def _add_visit(self, block: Block, job: Job, after: str | None) -> None:
        self.worked.add(job.arm)
        block.worked.add(job.arm)
        if job.device:
            self.devices[job.arm] = job.device
        if job.user_command:
            self.commands[job.arm] = job.user_command
        main = self.metrics[self.main.metric]
        for name, limit in self._limits.items():
            loads = self.loads.setdefault(job.arm, {})
            loads[name] = max(loads.get(name, 0), load_of(job, name, self.metrics, limit))
        quantities = [self.main]
        if job.stages:
            self._stages.setdefault(job.arm, {}).update(dict.fromkeys(job.stages))
            quantities += (Quantity(main.name, stage) for stage in job.stages)
        for each in (*quantities, *map(Quantity, self._others)):
            visit = Visit.of(job, self.metrics[each.metric], each.stage, main, after)
            if self._tails and each is self.main:
                visit.spare_values = spare_values(job, self._tails)
            block.visits.setdefault((job.arm, each), []).append(visit)

    def _close_blocks(self) -> None:
        for number, block in sorted(self._open_blocks.items()):
            if number < len(self.blocks):  # a later attempt at a block that was complete
                self.blocks[number] = block
                self._series, self._visiting_s, self._blocks_timed = {}, {}, 0
            else:
                self.blocks.append(block)
        self.spent_s += self._open_s
        self._open_attempt = None


class Tally:
    def __init__(
        self, manifest: Manifest, jobs: Iterable[Job] = (), view: View | None = None
    ) -> None:
        self.manifest = manifest
        self.view = view
        """Where it answers a question about a part of the run."""
        self.metrics = {each.name: each for each in (manifest.metric, *manifest.other_metrics)}
        """With those that jobs have brought."""
        self.cases = {case.key: CaseTally(case, manifest, self.metrics) for case in manifest.cases}
        self.unasked: list[CaseTally] = []
        """The cases outside a view, of which only the blocks' times are known."""
        self._keys: dict[str, str] = {}
        self.job_count = 0
        self.worked: set[str] = set()
        self._last_case: str | None = None
        self._last_arms: dict[str, str | None] = {}
        for job in jobs:
            self.add(job)

    def vetted(self, job: Job) -> Job:
        case = self.cases.get(self._key_of(job)) if job.device and job.status == "ok" else None
        if case and case.host == job.host and case.devices.get(job.arm, job.device) != job.device:
            cause = f"it ran on {job.device}, and earlier on {case.devices[job.arm]}"
            return job.model_copy(update={"status": "runtime_error", "cause": cause})
        return vetted(job, self.manifest.metric, self.manifest.judged, self.metrics)

    def add(self, job: Job) -> None:
        key, job = self._key_of(job), self.vetted(job)
        for metric in job.metrics if job.status == "ok" else ():
            self.metrics.setdefault(metric.name, metric)
        # Cases that share a process take turns in the journal, though nothing ran in between.
        follows = job.position > 0 or key == self._last_case
        self.cases[key].add(job, self.job_count, self._last_arms.get(key) if follows else None)
        self.job_count += 1
        self._last_case, self._last_arms[key] = key, job.arm if job.status == "ok" else None
        if job.status == "ok":
            self.worked.add(job.arm)

    def is_wanted(self, job: Job) -> bool:
        return job.arm in self.cases[self._key_of(job)].space

    def read_part(self, jobs: Iterable[Job | Skimmed]) -> None:
        """A whole journal, for a view. After it, the cases that have no arms are set aside."""
        for job in jobs:
            if not isinstance(job, Skimmed):
                self.add(job)
                continue
            key = self._key_of(job.like)
            self.cases[key].add_time(job)
            self.job_count += 1
            self._last_case, self._last_arms[key] = key, job.like.arm
        self.unasked = [case for case in self.cases.values() if not case.arms]
        self.cases = {key: case for key, case in self.cases.items() if case.arms}
        cases = [case.case for case in self.cases.values()]
        self.manifest = self.manifest.model_copy(update={"cases": cases})

    def counted(self, jobs: Iterable[Job]) -> Iterator[Job]:
        """Of the journal that this was made from, the jobs of the blocks that count.

        That leaves out unfinished blocks, earlier attempts, and what a case did on an earlier host.
        """
        blocks = (block for case in self.cases.values() for block in case.blocks)
        places = {place for block in blocks for place in block.jobs}
        own = (job for place, job in enumerate(jobs) if place in places)
        return (self.vetted(job) for job in own if not self.view or self.is_wanted(job))

    @property
    def is_out_of_budget(self) -> bool:
        budget_s = self.manifest.budget_s
        return budget_s is not None and self.spent_s + self._next_block_s >= budget_s

    @property
    def _next_block_s(self) -> float:
        """A search keeps to its budget: it starts no block that would end beyond it."""
        case = self.cases.get(self._last_case or "")
        if not (self.manifest.plan.search and case and case.leader) or self.manifest.extension:
            return 0.0
        recent = case.recent_blocks(3, case.confirmed_from)
        return max((block.seconds for block in recent), default=0)

    @property
    def spent_s(self) -> float:
        return sum(case.spent_s for case in (*self.cases.values(), *self.unasked))

    def _key_of(self, job: Job) -> str:
        if (key := self._keys.get(spelt := repr(job.case))) is None:  # quicker than the key itself
            if (key := case_key(job.case)) not in self.cases:
                raise UsageError(f"the journal has a case that the manifest lacks: {key}")
            self._keys[spelt] = key
        return key
