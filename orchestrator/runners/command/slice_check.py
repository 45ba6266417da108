"""Whether slices would measure what ordinary executions do."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NoReturn

from orchestrator.errors import UsageError
from orchestrator.runners.command.job import CommandJob, Recipe
from orchestrator.runners.command.sliced import MOST_WAITING, sliced_jobs
from orchestrator.runners.hooks import JobFailedError
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.census import Seen
from orchestrator.runners.processes.spawner import Execution, SlicingSpawner
from orchestrator.spec.plan import SHORTEST_SLICED_S, Plan
from orchestrator.stats.interval import mean_interval
from orchestrator.stats.moments import Moments

_MOST_IN_PARALLEL = 0.02
_OBSERVATIONS = 3
_FEWEST_PAIRS, _MOST_PAIRS = 3, 12
_FALSE_REFUSAL_RATE = 0.01
# Between the two methods, as logarithms: of a command's CPU time, and of two commands' ratio.
_OWN_TOLERANCE, _RATIO_TOLERANCE = 0.15, 0.05
_GOES_ON = "That goes on while it is stopped, and would not be timed."


@dataclass(frozen=True)
class SliceCheck:
    """Of one case. Its methods raise UsageError."""

    spawner: SlicingSpawner
    recipes: Mapping[str, Recipe]
    """By what to call each, the baseline first."""
    plan: Plan
    """Of one execution a job."""

    def applies(self) -> bool:
        """Returns whether one core is enough for each."""
        observed = {name: self._observed(name) for name in self.recipes}
        for name, (execution, _) in observed.items():
            if execution.seconds < SHORTEST_SLICED_S:
                took = f"{1e3 * execution.seconds:.0f} ms"
                refuse(f"{name} takes only {took}, so whole executions are as close in time.")
        return all(s.parallel <= _MOST_IN_PARALLEL * s.looks for _, s in observed.values())

    def agrees(self, cpu: int | None) -> None:
        """Goes on for as long as a difference is large but unproven."""
        names = list(self.recipes)
        own = {name: Moments() for name in names}
        ratios = {name: Moments() for name in names[1:]}
        for count in range(1, _MOST_PAIRS + 1):
            ordinary, sliced = self._both_ways(names[:: 1 if count % 2 else -1], cpu)
            for name in names:
                own[name].add(_log_change(ordinary[name], sliced[name], "cpu_seconds"))
            base, *others = (_log_change(ordinary[name], sliced[name]) for name in names)
            for name, change in zip(names[1:], others, strict=True):
                ratios[name].add(change - base)
            doubts = list(_doubts(own, ratios))
            for text, changes in doubts:
                alpha = _FALSE_REFUSAL_RATE / (len(own) + len(ratios))
                if abs(changes.mean) > mean_interval(changes, alpha, single_look=False).half_width:
                    refuse(
                        f"the two methods disagree: {text}. A command may watch the clock, or the "
                        "commands may evict each other's caches."
                    )
            if count >= _FEWEST_PAIRS and not doubts:
                return

    def _observed(self, name: str) -> tuple[Execution, Seen]:
        """Several times if need be, since the first execution may have to read its files."""
        for _ in range(_OBSERVATIONS):
            job = CommandJob(self.spawner, self.recipes[name], self.plan)
            execution, seen = self.spawner.observe(job.program())
            self.spawner.end_job()
            if not (obstacle := _obstacle(execution, seen)):
                break
        try:
            if not execution.has_leftovers:
                job.accept(execution)
        except JobFailedError as failure:
            _refuse_failure(f"{name} fails", failure.outcome)
        if obstacle:
            refuse(f"{name} {obstacle}. {_GOES_ON}")
        return execution, seen

    def _both_ways(
        self, names: list[str], cpu: int | None
    ) -> tuple[dict[str, Outcome], dict[str, Outcome]]:
        recipes, ordinary = {name: self.recipes[name] for name in names}, {}
        for name, recipe in recipes.items():
            ordinary[name] = CommandJob(self.spawner, recipe, self.plan).run()
            self.spawner.end_job()
            _refuse_failure(f"{name} fails", ordinary[name])
        sliced = sliced_jobs(self.spawner, recipes, self.plan, cpu)
        for name, outcome in sliced.items():
            _refuse_failure(f"{name} fails beside the others, perhaps for a shared file", outcome)
        return ordinary, sliced


def refuse(reason: str) -> NoReturn:
    raise UsageError(
        f"these commands cannot be sliced: {reason} Leave out --sliced, or plan.order=sliced."
    )


def _refuse_failure(subject: str, outcome: Outcome) -> None:
    if outcome.status != "ok":
        said = f": {outcome.excerpt.splitlines()[-1]!r}" if outcome.excerpt else ""
        refuse(f"{subject} ({outcome.cause}{said}).")


def _obstacle(execution: Execution, seen: Seen) -> str | None:
    if execution.has_leftovers or execution.leftover_seconds > 0.1 * execution.seconds:
        return "leaves a daemon or other work running"
    if seen.gpu:
        return f"uses a GPU ({seen.gpu})"
    if seen.has_other_groups:
        return "does work in another process group, as daemons and some build tools do"
    if seen.waiting > MOST_WAITING * seen.looks:
        share = f"{seen.waiting / seen.looks:.0%}"
        return f"waits for {share} of its time: it sleeps, or waits for I/O or for another process"
    return None


def _log_change(ordinary: Outcome, sliced: Outcome, series: str | None = None) -> float:
    [before], [after] = (o.series[series] if series else o.samples for o in (ordinary, sliced))
    return math.log(after / before) if before and after else 0.0


def _doubts(own: dict[str, Moments], ratios: dict[str, Moments]) -> Iterator[tuple[str, Moments]]:
    for name, changes in own.items():
        if abs(changes.mean) > _OWN_TOLERANCE:
            yield f"in slices, {name} uses {math.exp(changes.mean):.2f}× the CPU time", changes
    for name, changes in ratios.items():
        if abs(changes.mean) > _RATIO_TOLERANCE:
            change = f"{math.expm1(changes.mean):+.0%}"
            yield f"slices change the ratio of {name} to the baseline by {change}", changes
