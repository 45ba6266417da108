"""The settings of `command` backends."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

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
from orchestrator.spec.plan import Plan
from orchestrator.spec.validation import Text, Value
from orchestrator.system.resources import of_a_program
from orchestrator.vocabulary import Params, spell


class CommandBackend(Backend):
    RUNNER = "orchestrator.runners.command.runner:CommandRunner"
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
    output: Literal["discard", "log"] = "discard"
    variables: dict[Text, Value] = Field(default_factory=dict)

    @classmethod
    def with_values(cls, raw: dict[str, Any], values: Params) -> dict[str, Any]:
        return cls.with_spare_values_in("variables", raw, values)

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

    def has_metric(self, name: str) -> bool:
        """A program that times itself can report any."""
        return self.timing == "reported" or super().has_metric(name)

    def resources(self) -> frozenset[str]:
        return of_a_program(self.env)

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        for key in ("argv", "prepare", "cleanup"):
            if (command := getattr(self, key)) is not None:
                check_command(command, self.shell, f"{where}.{key}")
        for name in self.variables.keys() - self.placeholders:
            used = ", ".join(f"{{{each}}}" for each in sorted(self.placeholders)) or "none"
            raise UsageError(
                f"{where}: '{name}' is neither a setting nor used as {{{name}}} in the command, "
                f"which uses {used}. Spell them alike. {VARY_ONE_BACKEND}"
            )
        cwd = origin.find(self.cwd or ".")
        if cwd is None or not cwd.is_dir():
            raise UsageError(f"{where}.cwd: there is no directory '{self.cwd}'.")
        return self.model_copy(update={"cwd": str(cwd)})

    @property
    def directory(self) -> Path:
        return Path(self.cwd or ".")

    @property
    def placeholders(self) -> set[str]:
        commands = (self.argv, self.prepare or (), self.cleanup or (), tuple(self.env.values()))
        return {name for command in commands for name in PLACEHOLDER.findall(str(command))}

    @property
    def placeholders_that_count(self) -> set[str]:
        """Not those in a shell's comment, behind a backslash, or in `cleanup` alone."""
        bare = self.model_copy(update={"variables": {}})

        def with_(values: Params) -> object:
            commands = filter(None, (self.argv, self.prepare))
            return [bare.words(each, values) for each in commands], bare.environment(values)

        return {name for name in self.placeholders if with_({name: 0}) != with_({name: 1})}

    def own_values(self) -> Params:
        return self.variables

    def values(self, case: Params) -> dict[str, str]:
        return {name: spell(value) for name, value in (case | self.variables).items()}

    def words(self, command: str | tuple[str, ...], case: Params) -> list[str]:
        """A value always stays within one argument. Raises UnsafeValueError where it could not."""
        if not self.shell:
            return fill_words(as_words(command), self.values(case))
        line = command if isinstance(command, str) else " ".join(command)
        return ["/bin/sh", "-c", fill_script(line, self.values(case))]

    def environment(self, case: Params) -> dict[str, str]:
        return {name: fill(text, self.values(case)) for name, text in self.env.items()}
