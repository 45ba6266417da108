"""One block in slices: all its commands are started, and take turns until the last has ended."""

import time
from collections.abc import Mapping
from dataclasses import replace

from orchestrator.runners.command.job import CommandJob, Recipe
from orchestrator.runners.hooks import JobFailedError
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Execution, SlicingSpawner
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.plan import Plan

MOST_WAITING = 0.02
"""Of a command's time, for it to be sliced."""


def sliced_jobs(
    spawner: SlicingSpawner, recipes: Mapping[str, Recipe], plan: Plan, cpu: int | None
) -> dict[str, Outcome]:
    """The first of `recipes` has the first slice."""
    jobs = {name: CommandJob(spawner, recipe, plan) for name, recipe in recipes.items()}
    failures: dict[str, Outcome] = {}

    def take() -> float:
        executions = spawner.execute_sliced([job.program() for job in jobs.values()], cpu)
        if cpu is not None and any(map(_lost_its_core, executions)):
            executions = [replace(each, seconds=each.cpu_seconds) for each in executions]
        for name, execution in zip(list(jobs), executions, strict=True):
            try:
                jobs[name].accept(execution)
            except JobFailedError as failure:
                failures[name] = failure.outcome
                del jobs[name]
        return sum(execution.seconds for execution in executions)

    sampling = Sampling(plan.job_warmup, plan.samples, plan.min_time_s)
    warm_ups = len(sampling.warm_up(take, time.monotonic))
    sampling.measure(take, time.monotonic)
    return failures | {name: job.outcome(warm_ups) for name, job in jobs.items()}


def _lost_its_core(execution: Execution) -> bool:
    """To another process. On one core, what was left to it is then its CPU time."""
    return execution.seconds > execution.cpu_seconds * (1 + MOST_WAITING) > 0
