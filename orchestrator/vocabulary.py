"""The closed sets of words that configs, journals and results share."""

import json
from collections.abc import Mapping
from typing import Literal

Scalar = bool | int | float | str
Params = dict[str, Scalar]

Order = Literal["abba", "random", "sequential", "sliced"]
Status = Literal[
    "ok",
    "load_error",
    "out_of_memory",
    "hang",
    "timeout",
    "runtime_error",
    "wrong_result",
    "cpu_fallback",
    "unsupported",
    "incomplete",
    "refused",
    "out_of_context",
]
Verdict = Literal["failed", "unpaired", "same", "faster", "slower", "undecided"]
StopReason = Literal["decided", "max_blocks", "budget", "failed", "interrupted", "raced_out"]


def spell(value: Scalar) -> str:
    """A value as it is typed in YAML."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def describe(params: Mapping[str, Scalar], separator: str = " ") -> str:
    """Parameters for people: `n=4096 symmetric=true`."""
    return separator.join(f"{key}={spell(value)}" for key, value in params.items())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' if number != 1 else ''}"


def case_key(params: Mapping[str, Scalar]) -> str:
    """What identifies a case, whatever the order of its keys."""
    return json.dumps(params, sort_keys=True)


def short_commit(commit: str, changes: str | None = None) -> str:
    """With a plus if there are uncommitted changes on top of it."""
    return commit[:8] + "+" * bool(changes)
