"""`setup` and `teardown`: what is done once for many jobs.

Arms take turns, and a `setup` may undo another's, as when each builds the same file. So an arm is
timed only while the last `setup` that ran is equal to its own.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace

from orchestrator.runners.hooks import JobFailedError, check
from orchestrator.runners.processes.spawner import Program, Spawner

SETUP_HOOKS = ("setup", "teardown")
_TEARDOWN_AFTER_SIGNAL_S = 10


class Setups:
    def __init__(self, spawner: Spawner) -> None:
        """The spawner is its own, since what `setup` starts outlasts a job."""
        self._spawner = spawner
        self._hooks: dict[str, Program] = {}
        self._had_own_turn: set[Hashable] = set()

    def switch_to(self, key: Hashable, hooks: dict[str, Program]) -> bool:
        """Whether a hook ran. Raises JobFailedError."""
        if _effect(hooks) == _effect(self._hooks) and (key in self._had_own_turn or not hooks):
            return False
        self._clear()
        self._hooks = hooks
        try:
            self._run(hooks.get("setup"), "its setup command: ")
        except JobFailedError:
            with suppress(JobFailedError):
                self._clear()
            raise
        self._had_own_turn.add(key)
        return True

    def close(self, is_interrupted: bool) -> None:
        if is_interrupted:
            self._spawner.close()
        try:
            with suppress(JobFailedError):  # its stderr is in the log, and the results stand
                self._clear(_TEARDOWN_AFTER_SIGNAL_S if is_interrupted else None)
        finally:
            self._spawner.close()

    def _clear(self, timeout_s: float | None = None) -> None:
        teardown, self._hooks = self._hooks.get("teardown"), {}
        if teardown and timeout_s:
            teardown = replace(teardown, timeout_s=timeout_s)
        try:
            self._run(teardown, "the teardown command before it: ")
        except JobFailedError:
            self._spawner.end_job()
            raise
        self._spawner.end_job()

    def _run(self, program: Program | None, subject: str) -> None:
        if program:
            execution = self._spawner.execute(replace(program, may_linger=True))
            check(execution, program.timeout_s, subject)


def are_alike(first: dict[str, Program], second: dict[str, Program]) -> bool:
    return _effect(first) == _effect(second)


def _effect(hooks: dict[str, Program]) -> object:
    return {name: (each.argv, each.env, each.cwd) for name, each in hooks.items()}
