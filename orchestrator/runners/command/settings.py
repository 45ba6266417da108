"""The settings of `command` backends."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from orchestrator.errors import UsageError, suggest
from orchestrator.runners.command.placeholders import PLACEHOLDER, fill, fill_script, fill_words
from orchestrator.spec.arms import Arm
from orchestrator.spec.backend import VARY_ONE_BACKEND, Backend
from orchestrator.spec.cases import Case, plain_cases
from orchestrator.spec.commands import Command, Environment, as_words, check_command
from orchestrator.spec.config import Config
from orchestrator.spec.metrics import (
    CPU_SECONDS,
    PEAK_MEMORY,
    SECONDS,
    SYSTEM_SECONDS,
    USER_SECONDS,
)
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import Count, Plan
from orchestrator.spec.revisions import CheckoutOrigin
from orchestrator.spec.validation import OneOrMore, Text, Value
from orchestrator.system.resources import of_a_program
from orchestrator.vocabulary import Params, spell

NO_SHELL = "none"
_COMMANDS = ("argv", "prepare", "cleanup", "setup", "teardown")
# Sweeps that are older than these settings may have placeholders of the same names.
_LATER = ("setup", "teardown", "stdin", "exit_codes", "shell_command", "verbatim", "first_warmups")
_ExitCodes = tuple[int, ...] | Literal["any"]


def _any_or_listed(value: object) -> object:
    codes = value if isinstance(value, list | tuple) else [value]
    if value != "any" and not (codes and all(type(n) is int and 0 <= n < 256 for n in codes)):
        raise ValueError(f"should be 'any', or numbers from 0 to 255, not {value!r}.")
    return value if value == "any" else codes


class CommandBackend(Backend):
    RUNNER = "orchestrator.runners.command.runner:CommandRunner"
    SLICED_RUNNER = "orchestrator.runners.command.sliced_runner:SlicedRunner"
    METRICS = (SECONDS, PEAK_MEMORY, CPU_SECONDS, USER_SECONDS, SYSTEM_SECONDS)

    argv: Command
    shell: bool = False
    prepare: Command | None = None
    cleanup: Command | None = None
    hooks_around: Literal["job", "execution"] = "job"
    leftovers: Literal["wait", "end"] = "wait"
    env: Environment = Field(default_factory=dict)
    cwd: Text | None = None
    timing: Literal["wall", "reported"] = "wall"
    output: Literal["discard", "log", "pipe", "inherit", "stderr"] = "discard"
    variables: dict[Text, Value] = Field(default_factory=dict)
    setup: Command | None = None
    teardown: Command | None = None
    stdin: Text | None = None
    exit_codes: Annotated[_ExitCodes, BeforeValidator(_any_or_listed)] | None = None
    shell_command: Text | None = None
    verbatim: OneOrMore[Text] | None = None
    first_warmups: Count | None = None

    @classmethod
    def with_values(cls, raw: dict[str, Any], values: Params) -> dict[str, Any]:
        pasted = re.findall(r"\w+", str(raw.get("verbatim") or ""))
        names = {*(name for name in _LATER if f"{{{name}}}" in str(raw)), *pasted}
        spare = {name: value for name, value in values.items() if name in names}
        others = {name: value for name, value in values.items() if name not in names}
        made = cls.with_spare_values_in("variables", raw, others)
        given = made["variables"]
        return made | {"variables": given | spare if isinstance(given, dict) else given}

    @classmethod
    def cases(cls, config: Config, origin: Origin, arms: Sequence[Arm]) -> Iterable[Case]:
        """Their values fill `{placeholders}`."""
        if config.workload is not None:
            from orchestrator.runners.kernel.cases import workload_cases

            return workload_cases(config, origin)
        commands = [arm.settings for arm in arms if isinstance(arm.settings, cls)]
        used = {name for command in commands for name in command.placeholders}
        for key in config.grid.keys() - used if len(commands) == len(arms) else ():
            hint = suggest(key, used) if used else ""
            raise UsageError(f"grid.{key}: no command uses {{{key}}}. {hint}".strip())
        return plain_cases(config)

    def check_plan(self, plan: Plan) -> None:
        self._refuse_shared_process(plan)
        if plan.order == "sliced" and (obstacle := self._obstacle_to_slices(plan)):
            raise UsageError(f"these commands cannot be sliced: {obstacle}.")

    def _obstacle_to_slices(self, plan: Plan) -> str | None:
        if sys.platform != "linux":
            return "that needs Linux"
        if self.timing == "reported":
            return "a program's own clock goes on while it is stopped"
        if self.prepare or self.cleanup:
            return "they run at the same time, so nothing can run before or after each of them"
        if PEAK_MEMORY.name in (plan.metrics or ()):
            return f"slices do nothing for {PEAK_MEMORY.name}, so judge it in a run of its own"
        return None

    def has_metric(self, name: str) -> bool:
        """A program that times itself can report any."""
        return self.timing == "reported" or super().has_metric(name)

    def resources(self) -> frozenset[str]:
        return of_a_program(self.env)

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        if self.shell_command is not None:
            check_command(self.shell_command, shell=False, where=f"{where}.shell_command")
        for key, command in self.commands.items():
            check_command(command, self.shell or bool(self.shell_command), f"{where}.{key}")
        if self.timing == "reported" and self.output in ("inherit", "stderr"):
            raise UsageError(f"{where}.output: the times are read from stdout, so use `log`.")
        for name in self.variables.keys() - self.placeholders:
            used = ", ".join(f"{{{each}}}" for each in sorted(self.placeholders)) or "none"
            raise UsageError(
                f"{where}: '{name}' is neither a setting nor used as {{{name}}} in the command, "
                f"which uses {used}. Spell them alike. {VARY_ONE_BACKEND}"
            )
        cwd = origin.find(self.cwd or ".")
        if cwd is None or not cwd.is_dir():
            raise UsageError(f"{where}.cwd: there is no directory '{self.cwd}'.")
        stdin = self.stdin and origin.find(self.stdin)
        if self.stdin is not None and not (stdin and stdin.is_file() and os.access(stdin, os.R_OK)):
            raise UsageError(f"{where}.stdin: '{self.stdin}' is no regular file that can be read.")
        if isinstance(origin, CheckoutOrigin):
            from orchestrator.runners.command.own_copy import refuse_own_copy

            with suppress(ValueError):  # the runner tells of words that cannot be made
                env = dict(os.environ) | self.environment({})
                refuse_own_copy(self.words(self.argv, {}), env, cwd, origin, where)
        return self.model_copy(update={"cwd": str(cwd), "stdin": stdin and str(stdin)})

    @property
    def commands(self) -> dict[str, str | tuple[str, ...]]:
        """Those that are given, by key."""
        return {key: own for key in _COMMANDS if (own := getattr(self, key)) is not None}

    @property
    def directory(self) -> Path:
        return Path(self.cwd or ".")

    @property
    def placeholders(self) -> set[str]:
        commands = (*self.commands.values(), tuple(self.env.values()))
        return {name for command in commands for name in PLACEHOLDER.findall(str(command))}

    @property
    def placeholders_that_count(self) -> set[str]:
        """Not those in a shell's comment, behind a backslash, or in `cleanup` alone."""
        bare = self.model_copy(update={"variables": {}})

        def with_(values: Params) -> object:
            commands = filter(None, (self.argv, self.prepare, self.setup))
            return [bare.words(each, values) for each in commands], bare.environment(values)

        return {name for name in self.placeholders if with_({name: 0}) != with_({name: 1})}

    def own_values(self) -> Params:
        return self.variables

    def values(self, case: Params) -> dict[str, str]:
        return {name: spell(value) for name, value in (case | self.variables).items()}

    def pasted(self, command: str | tuple[str, ...], case: Params) -> str | tuple[str, ...]:
        """With the values that are `verbatim`, as if they had been typed there."""
        values = {k: v for k, v in self.values(case).items() if k in (self.verbatim or ())}
        if isinstance(command, str):
            return fill(command, values)
        return tuple(fill(word, values) for word in command)

    def words(self, command: str | tuple[str, ...], case: Params) -> list[str]:
        """Any other value stays within one argument. Raises ValueError where it could not."""
        command, values = self.pasted(command, case), self.values(case)
        shell = self.shell_command or ("/bin/sh" if self.shell else NO_SHELL)
        if shell != NO_SHELL:
            line = command if isinstance(command, str) else " ".join(command)
            return [*as_words(shell), "-c", fill_script(line, values)]
        if not (words := as_words(command)):
            raise ValueError("the command is empty.")
        return fill_words(words, values)

    def environment(self, case: Params) -> dict[str, str]:
        return {name: fill(text, self.values(case)) for name, text in self.env.items()}
