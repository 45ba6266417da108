"""One block in slices: all its commands are started, and take turns until the last has ended."""

import time
from collections.abc import Mapping

from orchestrator.runners.command.job import CommandJob, Recipe
from orchestrator.runners.hooks import JobFailedError
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import SlicingSpawner
from orchestrator.schedule.sampling import Sampling
from orchestrator.spec.plan import Plan


def sliced_jobs(
    spawner: SlicingSpawner, recipes: Mapping[str, Recipe], plan: Plan, cpu: int | None
) -> dict[str, Outcome]:
    """The first of `recipes` has the first slice."""
    jobs = {name: CommandJob(spawner, recipe, plan) for name, recipe in recipes.items()}
    failures: dict[str, Outcome] = {}

    def take() -> float:
        executions = spawner.execute_sliced([job.program() for job in jobs.values()], cpu)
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
