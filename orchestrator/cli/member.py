"""One job of a multirun. It writes its own directory and nothing else, wherever it runs."""

import os
import signal
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from orchestrator.analysis.stored import read_stored
from orchestrator.cli.composed import Invocation
from orchestrator.cli.execute import measure
from orchestrator.cli.messages import say
from orchestrator.engine.run import Run
from orchestrator.engine.signals import Signalled, signals_raise
from orchestrator.errors import ExitStatus, UsageError
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.redaction import Redactor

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
            sweep = self.invocation.sweep_from(config, self.seed)
            run_member(Run(sweep, directory, self.invocation.command(self.seed), say))
        except Signalled as signalled:
            if signalled.status == 128 + signal.SIGTERM and "SUBMITIT_FOLDER" in os.environ:
                time.sleep(_WAIT_FOR_REQUEUE_S)  # on pre-emption, submitit's own signal follows
            raise
        except Exception as error:  # the other jobs go on, and the merged report names this one
            is_expected = isinstance(error, UsageError | OSError)
            _note_error(directory, f"{error}\n{'' if is_expected else traceback.format_exc()}")


def run_member(run: Run, retry_failed: bool = False) -> None:
    """A directory that already holds a run, as after a requeue, is resumed."""
    directory = run.directory
    if directory.is_being_written():
        return
    with signals_raise(), run.machine_to_itself():
        directory.error_file.unlink(missing_ok=True)
        stop = measure(run, retry_failed=retry_failed)
        if stop is None:
            result = read_stored(directory.path).result
            directory.write("result.json", result.model_dump_json(indent=2) + "\n")
        elif stop.status == ExitStatus.STOPPED_SHORT:
            _note_error(directory, stop.reason)
        else:
            raise Signalled(stop.status)


def _note_error(directory: RunDirectory, text: str) -> None:
    text = Redactor().text(text.strip())
    say(f"error in {directory.path}: {text}")
    with suppress(OSError):
        directory.write(directory.error_file.name, text + "\n")


def _put_back(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
