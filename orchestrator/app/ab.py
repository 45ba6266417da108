"""The config that compares commands."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.redaction import Redactor
from orchestrator.vocabulary import Scalar

# One execution a job: the closer A and B run in time, the less drift comes between them.
PLAN: dict[str, Any] = {"warmup": "once", "samples": 1, "min_time_s": 0, "max_blocks": 300}
_LONGEST_LABEL = 200
_FLAGS = {"cleanup": "--cleanup or --conclude", "teardown": "-c", "exit_codes": "--exit-code"}


@dataclass(frozen=True)
class Commands:
    lines: list[str]
    names: list[str] = field(default_factory=list)
    shared: dict[str, Any] = field(default_factory=dict)
    """Backend settings for all of them."""
    for_all_or_each: dict[str, list[Any]] = field(default_factory=dict)
    parameters: dict[str, list[Scalar]] = field(default_factory=dict)
    """Pasted into the lines. Those of a lone command are its arms; several get a case for each."""

    @property
    def axes(self) -> str:
        return "vary" if len(self.lines) == 1 else "grid"


def ab_config(defaults: dict[str, Any], commands: Commands) -> dict[str, Any]:
    return defaults | {
        "name": "ab",
        "backends": _backends(commands),
        "plan": defaults["plan"] | PLAN,
        commands.axes: commands.parameters,
    }


def commands_at(
    config: dict[str, Any], revs: Sequence[str], build: str | None, repo: str | None
) -> dict[str, Any]:
    """`ab`'s config with each command at each revision. A lone one is shown by the revision."""
    if not revs:
        if build or repo:
            raise UsageError("--build and --repo need --rev. The working tree is `--rev .`.")
        return config
    backends = config["backends"]
    own: dict[str, Any] = {"repo": repo or ".", "build": build}
    if len(backends) == 1:
        own["label"] = "{rev}"
    return config | {
        "backends": {name: backend | own for name, backend in backends.items()},
        "vary": config["vary"] | {"rev": list(revs)},
    }


def _backends(commands: Commands) -> dict[str, dict[str, Any]]:
    lines, given = commands.lines, commands.for_all_or_each
    if not 1 <= len(lines) <= len(ascii_uppercase):
        raise UsageError(f"ab takes from 1 to 26 commands, each in quotes, not {len(lines)}.")
    names = [*commands.names, *ascii_uppercase[len(commands.names) : len(lines)]]
    if len(names) != len(lines) or len({n.replace(".", "_") for n in names}) < len(names):
        raise UsageError("--name: give at most one for each command, and no two alike.")
    for key in (key for key, values in given.items() if len(values) not in (1, len(names))):
        flag = _FLAGS.get(key, f"--{key}")
        raise UsageError(f"{flag}: give one for all commands, or one for each of the {len(names)}.")
    redactor = Redactor(lines, commands.shared, given)
    backends = {}
    for index, (name, line) in enumerate(zip(names, lines, strict=True)):
        # Redacted before it is cut, or half a secret could remain.
        is_lone = commands.parameters and len(lines) == 1
        label = (
            name
            if name in commands.names
            else redactor.text(line if is_lone else f"{name}: {line}")
        )
        own = {key: values[index % len(values)] for key, values in given.items()}
        own |= {"runner": "command", "argv": line, "label": label[:_LONGEST_LABEL]}
        if commands.parameters:
            own["verbatim"] = list(commands.parameters)
        if own.keys() & {"prepare", "cleanup"}:
            own["hooks_around"] = "execution"
        backends[name.replace(".", "_")] = commands.shared | own
    return backends
