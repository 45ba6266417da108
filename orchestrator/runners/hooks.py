"""`prepare` and `cleanup`, around the job of a command or of llama-bench."""

import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from orchestrator.runners.outcome import Outcome, timed_out
from orchestrator.runners.processes.spawner import Execution, Program, Spawner

HOOKS = ("prepare", "cleanup")
_CLEANUP_AFTER_SIGNAL_S = 10


class JobFailedError(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@contextmanager
def prepared(spawner: Spawner, hooks: Mapping[str, Program]) -> Iterator[None]:
    """Whatever happens, `cleanup` gets to undo what `prepare` did. The caller ends the job."""

    def run(name: str, timeout_s: float | None = None) -> None:
        if program := hooks.get(name):
            # `prepare` may start a server.
            program = replace(program, may_linger=True, timeout_s=timeout_s or program.timeout_s)
            check(spawner.execute(program), program.timeout_s, f"its {name} command: ")

    try:
        try:
            run("prepare")
            yield
        except JobFailedError:
            with suppress(JobFailedError):
                run("cleanup")
            raise
        run("cleanup")
    except JobFailedError:
        raise
    except BaseException:  # a signal, which may have cut `cleanup` itself short
        spawner.close()
        with suppress(JobFailedError):
            run("cleanup", _CLEANUP_AFTER_SIGNAL_S)
        raise


def check(execution: Execution, timeout_s: float, subject: str = "") -> None:
    """Raises JobFailedError unless the program ended well."""
    if execution.exit_code == 0:
        return
    cause = subject + execution.ending
    if execution.timed_out:
        failure = timed_out(timeout_s, execution.excerpt)
    elif execution.start_error:
        failure = Outcome("load_error", cause, permanent=True)
    elif execution.exit_code in (-signal.SIGKILL, 128 + signal.SIGKILL):
        failure = Outcome("out_of_memory", f"{cause}, as when memory runs out", execution.excerpt)
    else:
        failure = Outcome("runtime_error", cause, execution.excerpt)
    raise JobFailedError(failure)
