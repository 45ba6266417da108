"""`-m`: composing and validating every job, and handing them to Hydra's launcher."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, open_dict

from orchestrator.app.members import Planned, warnings_about
from orchestrator.app.multirun import start_multirun
from orchestrator.cli import slurm
from orchestrator.cli.command import Exit
from orchestrator.cli.composed import Invocation
from orchestrator.cli.config_limits import refusing
from orchestrator.cli.member import MemberTask
from orchestrator.cli.messages import say
from orchestrator.cli.plan_choice import with_plan_spelt_out
from orchestrator.cli.running import tell, terminal
from orchestrator.cli.yaml_traps import check_own_files
from orchestrator.errors import UsageError
from orchestrator.reports.dry_run import render_plan
from orchestrator.runners.processes.linux import die_with_parent
from orchestrator.spec.axes import refuse_beyond
from orchestrator.spec.sweep import draw_seed

MOST_JOBS = 1000
_SET_BY_JOBLIB = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",
    "ENABLE_IPC",
)


def run_multirun(hydra: Hydra, name: str, overrides: list[str], invocation: Invocation) -> Exit:
    with refusing():
        words = [*overrides, "hydra.mode=MULTIRUN"]
        config = hydra.compose_config(name, words, RunMode.MULTIRUN, True)
    seed = draw_seed()
    jobs: list[Planned] = []
    for number, words in enumerate(_expand(hydra, config)):
        jobs.append(_plan_job(hydra, config, number, words, invocation, seed))
        pinned = dict.fromkeys([*invocation.pinned, *jobs[-1].sweep.config.pinned])
        invocation = replace(invocation, pinned=tuple(pinned))
    for warning in warnings_about(jobs):
        say(f"warning: {warning}")
    if any(job.sweep.config.dry_run for job in jobs):
        print("\n\n".join(f"== Job {job.directory} ==\n{render_plan(job.sweep)}" for job in jobs))
        return Exit()

    path, command = Path(config.hydra.sweep.dir), invocation.command(seed)
    launch = partial(_launch, hydra, name, config, jobs, invocation, seed)
    return tell(start_multirun(jobs, path, command, launch, terminal()))


def _expand(hydra: Hydra, config: DictConfig) -> list[list[str]]:
    sweeper = config.hydra.sweeper
    if not sweeper._target_.endswith(".BasicSweeper"):
        raise UsageError(
            "hydra/sweeper: only the basic sweeper works, since a job has no objective."
        )
    words = [f"{key}={value}" for key, value in (sweeper.params or {}).items()]
    words += config.hydra.overrides.task
    parsed = OverridesParser.create(hydra.config_loader).parse_overrides(words)
    count = 1
    for swept in (override for override in parsed if override.is_discrete_sweep()):
        count *= sum(1 for _ in islice(swept.sweep_iterator(), MOST_JOBS + 1))
    refuse_beyond(MOST_JOBS, count, "jobs or more", "--multirun")
    if count == 0:
        raise UsageError("--multirun: a swept list or range is empty, so there is no job.")
    return [job for batch in BasicSweeper.split_arguments(parsed, None) for job in batch]


def _plan_job(
    hydra: Hydra,
    config: DictConfig,
    number: int,
    words: list[str],
    invocation: Invocation,
    seed: int,
) -> Planned:
    with refusing():
        own = hydra.config_loader.load_sweep_config(config, with_plan_spelt_out(hydra, words))
    check_own_files(hydra, words, invocation.origin)
    with open_dict(own):
        own.hydra.job.id = own.hydra.job.num = number
    return Planned(words, str(own.hydra.sweep.subdir), invocation.sweep_from(own, seed))


def _launch(
    hydra: Hydra,
    name: str,
    config: DictConfig,
    jobs: Sequence[Planned],
    invocation: Invocation,
    seed: int,
) -> None:
    is_joblib = "joblib" in config.hydra.launcher._target_
    limits = {name: os.environ.get(name) for name in _SET_BY_JOBLIB} if is_joblib else None
    callbacks = Callbacks(config)
    callbacks.on_multirun_start(config=config, config_name=name)
    if slurm.is_launcher(config):
        slurm.allow_requeues(config)
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=HydraContext(hydra.config_loader, callbacks),
        task_function=MemberTask(invocation, seed, limits),
        config=config,
    )
    if is_joblib:
        vars(launcher)["joblib"]["initializer"] = die_with_parent
    overrides = [with_plan_spelt_out(hydra, job.overrides) for job in jobs]
    if slurm.is_launcher(config):
        slurm.submit_and_wait(launcher, config, overrides)
    else:
        launcher.launch(overrides, initial_job_idx=0)
    callbacks.on_multirun_end(config=config, config_name=name)
