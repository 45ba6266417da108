"""`-m`: validating every job, recording the plan, launching, and merging what comes back."""

import os
import shlex
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, open_dict

from orchestrator.analysis.stored import read_stored
from orchestrator.cli import slurm
from orchestrator.cli.composed import Invocation
from orchestrator.cli.conclude import conclude, interrupted, tracker_for
from orchestrator.cli.member import MemberTask
from orchestrator.cli.members import Planned, describe_members, warn_about_split_arms
from orchestrator.cli.messages import say
from orchestrator.cli.yaml_traps import check_own_files
from orchestrator.engine.signals import Signalled, signals_raise
from orchestrator.errors import ExitStatus, UsageError
from orchestrator.journal.records import Multirun
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.redaction import Redactor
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


def run_multirun(hydra: Hydra, name: str, overrides: list[str], invocation: Invocation) -> int:
    config = hydra.compose_config(name, [*overrides, "hydra.mode=MULTIRUN"], RunMode.MULTIRUN, True)
    seed = draw_seed()
    jobs = [
        _plan_job(hydra, config, number, words, invocation, seed)
        for number, words in enumerate(_expand(hydra, config))
    ]
    warn_about_split_arms(jobs)
    first = jobs[0].sweep
    if first.config.dry_run:
        print("\n\n".join(f"== Job {job.directory} ==\n{render_plan(job.sweep)}" for job in jobs))
        return ExitStatus.FINISHED

    directory = RunDirectory(Path(config.hydra.sweep.dir).resolve())
    if directory.multirun_file.exists() or directory.manifest_file.exists():
        raise UsageError(
            f"hydra.sweep.dir: {directory.path} already holds a run. Choose a new one."
        )
    command = invocation.command(seed)
    redactor = Redactor(command, *(job.sweep.config.model_dump(mode="json") for job in jobs))
    members, cases = describe_members(jobs, redactor)
    record = Multirun(
        id=uuid.uuid4().hex,
        name=first.config.name,
        created=datetime.now(UTC),
        command=redactor.tree(command),
        origin=invocation.origin,
        members=members,
        cases=cases,
    )
    directory.write(directory.multirun_file.name, record.model_dump_json(indent=2) + "\n")

    stop = None
    try:
        with signals_raise():
            _launch(hydra, name, config, jobs, invocation, seed)
    except Signalled as signalled:
        stop = interrupted(signalled)
        if slurm.is_launcher(config):
            path = shlex.quote(str(directory.path))
            say(f"The Slurm jobs go on. Afterwards, use `orchestrator report {path}` and `sync`.")
    except Exception as error:  # whatever the launcher did, the directories tell the truth
        say(f"warning: the launcher failed: {redactor.text(str(error).strip())}")
    if stop is None:
        redactor.files_under(directory.path / ".submitit")
    tracker = tracker_for(first.config, invocation.origin)
    return conclude(read_stored(directory.path), first.config, tracker, stop)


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
    own = hydra.config_loader.load_sweep_config(config, words)
    check_own_files(hydra, config.hydra.job.config_name, words, invocation.origin)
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
    overrides = [job.overrides for job in jobs]
    if slurm.is_launcher(config):
        slurm.submit_and_wait(launcher, overrides)
    else:
        launcher.launch(overrides, initial_job_idx=0)
    callbacks.on_multirun_end(config=config, config_name=name)
