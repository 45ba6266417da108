"""Submitting jobs to Slurm, and waiting for them by asking Slurm.

Hydra's launcher gives up at the first job that fails, and on a cluster without accounting it waits
for ever for a job that died.
"""

import shlex
import subprocess
import time
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from hydra.core.singleton import Singleton
from hydra.plugins.launcher import Launcher
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from omegaconf import DictConfig

from orchestrator.cli.messages import say
from orchestrator.engine.signals import Signalled

_REQUEUES = 10
_FIRST_POLL_S = 1.0
_LONGEST_POLL_S = 30.0


def is_launcher(config: DictConfig) -> bool:
    return bool(config.hydra.launcher._target_.endswith(".SlurmLauncher"))


def allow_requeues(config: DictConfig) -> None:
    """Hydra's default lets a job that is out of time die; ours can resume."""
    chosen = any("launcher.max_num_timeout" in word for word in config.hydra.overrides.hydra)
    if not chosen and config.hydra.launcher.max_num_timeout == 0:
        config.hydra.launcher.max_num_timeout = _REQUEUES


def submit_and_wait(
    launcher: Launcher, config: DictConfig, overrides: Sequence[Sequence[str]]
) -> None:
    path = Path(config.hydra.sweep.dir).resolve()
    if "mode" in config.hydra.sweep:
        path.chmod(int(str(config.hydra.sweep.mode), 8))
    ids = _submit(launcher, overrides)
    say(f"Submitted to Slurm as {ids}. The jobs go on if this process ends.")
    try:
        _wait(ids)
    except Signalled:
        report = shlex.join(["orchestrator", "report", str(path)])
        say(f"The Slurm jobs go on. Afterwards, use `{report}` and `sync`.")
        raise


def _submit(launcher: Any, overrides: Sequence[Sequence[str]]) -> str:
    """The ids of the job arrays. Each job calls the launcher, which also requeues it."""
    from submitit import AutoExecutor

    # submitit wants what only Slurm knows to be prefixed, and Hydra's config leaves that out.
    general = {field.name for field in fields(BaseQueueConf)}
    settings = {k if k in general else f"slurm_{k}": v for k, v in launcher.params.items()}
    executor = AutoExecutor(
        settings.pop("submitit_folder"),
        cluster="slurm",
        slurm_max_num_timeout=settings.pop("slurm_max_num_timeout"),
    )
    executor.update_parameters(**settings)
    state = Singleton.get_state()
    with executor.batch():
        jobs = [
            executor.submit(launcher, list(words), "hydra.sweep.dir", number, str(number), state)
            for number, words in enumerate(overrides)
        ]
    return ",".join(sorted({job.job_id.partition("_")[0] for job in jobs}))


def _wait(ids: str) -> None:
    started, last = time.monotonic(), None
    while (queued := _queued(ids)) != []:
        if queued is not None and queued != last:
            counts = (f"{queued.count(state)} {state.lower()}" for state in sorted(set(queued)))
            say(f"Slurm: {', '.join(counts)}")
            last = queued
        time.sleep(min(_FIRST_POLL_S + (time.monotonic() - started) / 60, _LONGEST_POLL_S))


def _queued(ids: str) -> list[str] | None:
    """The states of the jobs that have not ended, or None if the controller does not answer."""
    command = ["squeue", "--noheader", "--array", "--jobs", ids, "--format", "%T"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return done.stdout.split()
    return [] if "Invalid job id" in done.stderr else None
