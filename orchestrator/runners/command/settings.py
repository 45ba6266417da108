"""The settings of `command` backends."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.arms import Arm
from orchestrator.spec.backend import VARY_ONE_BACKEND, Backend
from orchestrator.spec.cases import Case, plain_cases
from orchestrator.spec.commands import QUOTED, Command, Environment, as_words, check_command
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
from orchestrator.vocabulary import Params, Scalar, spell

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")


class CommandBackend(Backend):
    RUNNER = "orchestrator.runners.command.runner:CommandRunner"
    METRICS = (SECONDS, PEAK_MEMORY, CPU_SECONDS, USER_SECONDS, SYSTEM_SECONDS)

    argv: Command
    shell: bool = False
    prepare: Command | None = None
    cleanup: Command | None = None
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
        return {name for command in commands for name in _PLACEHOLDER.findall(str(command))}

    def words(self, command: str | tuple[str, ...], case: Params) -> list[str]:
        """A value always stays within one argument, with a shell or without."""
        values = case | self.variables
        if self.shell:
            line = command if isinstance(command, str) else " ".join(command)
            return [
                "/bin/sh",
                "-c",
                _fill_shell_line(line, values),
                "sh",
                *map(spell, values.values()),
            ]
        return [_fill(word, values) for word in as_words(command)]

    def environment(self, case: Params) -> dict[str, str]:
        return {name: _fill(text, case | self.variables) for name, text in self.env.items()}


def _fill(text: str, values: Mapping[str, Scalar]) -> str:
    """Braces around anything else are left alone, as awk and JSON need."""
    return _PLACEHOLDER.sub(lambda m: spell(values[m[1]]) if m[1] in values else m[0], text)


def _fill_shell_line(line: str, values: Mapping[str, Scalar]) -> str:
    """Values go in as the shell's positional parameters, so it never reads them as code."""
    positions = {name: f"${{{number}}}" for number, name in enumerate(values, start=1)}
    forms = {"'": "'\"{}\"'", '"': "{}"}

    def fill(part: re.Match[str]) -> str:
        form = forms.get(part[0][0], '"{}"')
        return _fill(part[0], {name: form.format(text) for name, text in positions.items()})

    return re.sub(f"{QUOTED.pattern}|{_PLACEHOLDER.pattern}", fill, line)
