"""Commands and environments, as configs write them."""

import re
import shlex
from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, StringConstraints

from orchestrator.errors import UsageError
from orchestrator.spec.validation import Text
from orchestrator.vocabulary import Scalar, spell

_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")
_SHELL_OPERATOR = re.compile(r"[|;<>`*]|&(?=[&\s]|$)|\$[\w({]|(?<!\S)~|^\s*\w+=")
_SHELL_WORD = re.compile(
    r"\s*(?:[(!]|(?:[.:{]|cd|eval|exec|exit|export|for|if|read|set|source|until|while)(?:\s|$))"
)


def needs_a_shell(line: str) -> bool:
    """Whether a shell might do more with it than split it."""
    bare, expanded = _QUOTED.sub("", line), _QUOTED.sub(lambda q: q[0] * (q[0][0] == '"'), line)
    is_syntax = _SHELL_OPERATOR.search(bare) or re.search(r"[?\[\n&#]", bare)
    return bool(is_syntax or _SHELL_WORD.match(line) or re.search("[$`]", expanded))


def as_words(command: str | Sequence[str]) -> list[str]:
    """A line is split as a shell would split it."""
    return shlex.split(command) if isinstance(command, str) else list(command)


def _line_or_words(value: object) -> object:
    return tuple(map(spell, value)) if isinstance(value, list | tuple) else spell(value)  # type: ignore[arg-type]


Command = Annotated[
    str | tuple[str, ...],
    BeforeValidator(_line_or_words, json_schema_input_type=Scalar | list[Scalar]),
]
Words = Annotated[
    tuple[Text, ...], BeforeValidator(lambda raw: as_words(raw) if isinstance(raw, str) else raw)
]
Environment = dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")], Text]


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
