"""The settings of `command` backends."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from orchestrator.errors import UsageError
from orchestrator.spec.backends.base import VARY_ONE_BACKEND, Backend, Environment, as_words
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import Text, Value
from orchestrator.vocabulary import Params, Scalar, spell

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")
_SHELL_OPERATOR = re.compile(r"[|;<>`*]|&(?=[&\s]|$)|\$[\w({]|(?<!\S)~|^\s*\w+=")


def _line_or_words(value: object) -> object:
    return tuple(map(spell, value)) if isinstance(value, list | tuple) else spell(value)  # type: ignore[arg-type]


Command = Annotated[str | tuple[str, ...], BeforeValidator(_line_or_words)]


class CommandBackend(Backend):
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


def check_command(command: str | tuple[str, ...], shell: bool, where: str) -> None:
    try:
        words = as_words(command) if not shell or not isinstance(command, str) else command.split()
    except ValueError as error:
        raise UsageError(f"{where}: cannot split {command!r}: {error}.") from None
    if not words or not words[0]:
        raise UsageError(f"{where}: the command is empty.")
    if isinstance(command, str) and not shell and _SHELL_OPERATOR.search(_QUOTED.sub("", command)):
        raise UsageError(
            f"{where}: {shlex.quote(command)} uses shell syntax, but runs without a shell. "
            "Ask for one (sh -c '…'; for all of a command's lines, --shell or shell: true), or "
            "quote what is meant literally."
        )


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

    return re.sub(f"{_QUOTED.pattern}|{_PLACEHOLDER.pattern}", fill, line)
