"""Waiting for Slurm jobs by asking Slurm.

Hydra's launcher gives up at the first job that fails, and on a cluster without accounting it waits
for ever for a job that died.
"""

import subprocess
import time
from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

from hydra.plugins.launcher import Launcher
from omegaconf import DictConfig

from orchestrator.cli.messages import say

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


def submit_and_wait(launcher: Launcher, overrides: Sequence[Sequence[str]]) -> None:
    arrays: set[str] = set()

    def note_instead_of_waiting(job: Any) -> list[None]:
        arrays.add(job.job_id.partition("_")[0])
        return [None]

    with patch("submitit.SlurmJob.results", note_instead_of_waiting):
        launcher.launch(overrides, initial_job_idx=0)
    ids = ",".join(sorted(arrays))
    say(f"Submitted to Slurm as {ids}. The jobs go on if this process ends.")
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
