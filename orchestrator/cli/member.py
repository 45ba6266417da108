"""The task that Hydra's launchers run for each job of a multirun."""

import os
import signal
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from orchestrator.app.member import errors_noted, run_member
from orchestrator.cli.composed import Invocation
from orchestrator.cli.messages import say
from orchestrator.cli.running import terminal
from orchestrator.cli.streams import forgiving_streams
from orchestrator.engine.run import Run
from orchestrator.engine.signals import Signalled
from orchestrator.journal.run_directory import RunDirectory

_WAIT_FOR_REQUEUE_S = 5


@dataclass(frozen=True)
class MemberTask:
    """What Hydra's launchers call, after pickling it if they need to."""

    invocation: Invocation
    seed: int
    thread_limits: Mapping[str, str | None] | None
    """As they were before a launcher that sets its own."""

    def __call__(self, config: DictConfig) -> None:
        hydra = HydraConfig.get()
        directory = RunDirectory(Path(hydra.runtime.output_dir))
        if self.thread_limits is not None:
            _put_back({k: v for k, v in self.thread_limits.items() if k not in hydra.job.env_set})
        try:
            with forgiving_streams(), errors_noted(directory, say):
                sweep = self.invocation.sweep_from(config, self.seed)
                run = Run(sweep, directory, self.invocation.command(self.seed), say)
                run_member(run, terminal())
        except Signalled as signalled:
            if signalled.status == 128 + signal.SIGTERM and "SUBMITIT_FOLDER" in os.environ:
                time.sleep(_WAIT_FOR_REQUEUE_S)  # on pre-emption, submitit's own signal follows
            raise


def _put_back(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
