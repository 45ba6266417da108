"""Running programs where a backend's binary lives: on this host, or inside its wrapper."""

import os
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.runners.hooks import HOOKS
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.processes.spawner import Capture, Execution, Program, Spawner
from orchestrator.spec.commands import as_words

_MARK = "ORCHESTRATOR_JOB"
_OUTPUT_BYTES = 4 * 2**20
# A container's or another host's processes are not our descendants, but inherit the job's mark.
_KILL_MARKED = """
tries=0
while pids=$(grep -ls "$1=$2" /proc/[0-9]*/environ | cut -d/ -f3) && [ -n "$pids" ]; do
    tries=$((tries + 1))
    if [ $tries -gt 200 ]; then echo survivors; exit; fi
    kill -9 $pids
    victims="$victims $pids"
    sleep 0.1
done
for pid in $victims; do
    while grep -qs '^State:.[^Z]' /proc/$pid/status; do
        tries=$((tries + 1))
        if [ $tries -gt 200 ]; then echo survivors; exit; fi
        sleep 0.1
    done
done
"""


class Wrapped:
    def __init__(self, spawner: Spawner, backend: LlamaBackend, cwd: Path) -> None:
        self._spawner = spawner
        self.backend = backend
        self._cwd = cwd

    def run(
        self,
        argv: Sequence[str],
        timeout_s: float,
        log: Path | None = None,
        stdout_name: str = "stdout.jsonl",
        marks: tuple[bytes, bytes] = (b"", b""),
    ) -> Execution:
        """Returns once all that it started is gone. `marks` are of stdout and of stderr."""
        stdout, stderr = (
            Capture(log and Path(f"{log}.{name}"), _OUTPUT_BYTES, timed)
            for name, timed in zip((stdout_name, "stderr.log"), marks, strict=True)
        )
        program = replace(self.program(argv, timeout_s), stdout=stdout, stderr=stderr)
        execution = self._spawner.execute(program)
        # A wrapper's own daemons, such as ssh's control master, are not the job's to kill.
        went_wrong = execution.exit_code != 0 and execution.start_error is None
        self._spawner.end_job(run_last_resorts=went_wrong, kill_strays=not self.backend.wrapper)
        return execution

    def program(self, argv: Sequence[str], timeout_s: float) -> Program:
        if not self.backend.wrapper:
            return Program(argv, os.environ | self.backend.env, self._cwd, timeout_s)
        mark = secrets.token_hex(8)
        variables = self.backend.env | {_MARK: mark}
        kill = ["sh", "-c", _KILL_MARKED, "sh", _MARK, mark]
        return Program(
            self._inside(["env", *(f"{k}={v}" for k, v in variables.items()), *argv]),
            dict(os.environ),
            self._cwd,
            timeout_s,
            until_stdout_closes=True,
            # Here too: `podman run` would start a new container, which cannot see the old one.
            last_resorts=[kill, self._inside(kill)],
        )

    def hooks(self, timeout_s: float) -> dict[str, Program]:
        """They run on this host, whatever the wrapper."""
        return {
            name: Program(as_words(command), os.environ | self.backend.env, self._cwd, timeout_s)
            for name in HOOKS
            if (command := getattr(self.backend, name))
        }

    def as_typed(self, argv: Sequence[str]) -> list[str]:
        """The command with which a user runs it in the same place and environment."""
        variables = [f"{name}={value}" for name, value in self.backend.env.items()]
        return self._inside([*["env"] * bool(variables), *variables, *argv])

    def _inside(self, argv: Sequence[str]) -> list[str]:
        wrapper = self.backend.wrapper
        # ssh joins its arguments and hands them to a shell; other wrappers pass them on whole.
        is_ssh = any(Path(word).name == "ssh" for word in wrapper)
        return [*wrapper, shlex.join(argv)] if is_ssh else [*wrapper, *argv]
