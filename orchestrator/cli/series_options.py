"""hyperfine's options for which executions there are."""

import argparse
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from orchestrator.cli.command import Parser
from orchestrator.cli.hyperfine_options import TITLE, count_from
from orchestrator.errors import UsageError
from orchestrator.spec.plan import MOST_REPETITIONS
from orchestrator.spec.ranges import steps
from orchestrator.vocabulary import Scalar, spell

_USUAL_RUNS = 10
_TIMES_THE_FEWEST = 10
_VALUE_COUNTS = {"-L": 2, "--parameter-list": 2, "-P": 3, "--parameter-scan": 3}
# In front of a value such as -O2,-O3, which would pass for an option. No argument can hold it.
_GUARD = "\0"


def add_series_options(parser: Parser) -> None:
    add = parser.add_argument_group(f"executions and parameters, {TITLE}").add_argument
    for flags, which in (
        (("-r", "--runs"), "exactly"),
        (("-m", "--min-runs"), "at least"),
        (("-M", "--max-runs"), "at most"),
    ):
        add(*flags, type=count_from(1), metavar="N", help=f"time each command {which} N times")
    repeated: dict[str, Any] = {"action": "append", "default": [], "type": _unguarded}
    text = "put each of the values, which have commas between them, in place of {NAME}"
    add("-L", "--parameter-list", nargs=2, metavar=("NAME", "VALUES"), help=text, **repeated)
    text = "the same with the numbers from MIN to MAX"
    add("-P", "--parameter-scan", nargs=3, metavar=("NAME", "MIN", "MAX"), help=text, **repeated)
    add("-D", "--parameter-step-size", metavar="STEP", help="for -P (default: 1)")


def guarded(arguments: Sequence[str]) -> list[str]:
    words, left = [], 0
    for word in arguments:
        words.append(_GUARD + word if left else word)
        left = left - 1 if left else _VALUE_COUNTS.get(word, 0)
    return words


def parameters(flags: argparse.Namespace) -> dict[str, list[Scalar]]:
    if flags.parameter_step_size is not None and not flags.parameter_scan:
        raise UsageError("-D is the step of -P, which is missing.")
    lists = [(name, _split(text)) for name, text in flags.parameter_list]
    scans = [
        (name, _scan(low, high, flags.parameter_step_size))
        for name, low, high in flags.parameter_scan
    ]
    found: dict[str, list[Scalar]] = {}
    for name, values in (*lists, *scans):
        if name in found or not re.fullmatch(r"\w+", name):
            raise UsageError(f"-L, -P: '{name}' should be letters, digits and _, and given once.")
        found[name] = [_typed(value) for value in values]
    return found


def plan_of_runs(flags: argparse.Namespace) -> dict[str, object]:
    """In a random order, a block is one execution of each command."""
    fewest, most = flags.min_runs, flags.max_runs
    if flags.runs and (fewest or most):
        raise UsageError("--runs is an exact number, so it goes without --min-runs and --max-runs.")
    if fewest and most and fewest > most:
        raise UsageError(f"--min-runs {fewest} is more than --max-runs {most}.")
    if flags.runs:
        exact = dict.fromkeys(("min_blocks", "max_blocks"), flags.runs)
        warmup = "once" if flags.first_warmups else 0
        return exact | {"order": "random", "budget_s": None, "warmup": warmup}
    if fewest:  # a budget could cut them short, so another limit stands in for it
        most = most or min(_TIMES_THE_FEWEST * fewest, MOST_REPETITIONS)
        return {"order": "random", "min_blocks": fewest, "max_blocks": most, "budget_s": None}
    if most:
        return {"order": "random", "min_blocks": min(most, _USUAL_RUNS), "max_blocks": most}
    return {}


def _unguarded(word: str) -> str:
    return word.removeprefix(_GUARD)


def _split(text: str) -> list[str]:
    """A backslash keeps a comma, or another backslash, in a value."""
    values = [""]
    for piece in re.findall(r"\\[,\\]|.", text, re.DOTALL):
        if piece == ",":
            values.append("")
        else:
            values[-1] += piece[-1]
    return values


def _scan(first: str, last: str, step: str | None) -> list[str]:
    try:
        if step is None and "." in first + last:
            raise ValueError("numbers with decimals need their step, -D")
        return [f"{each:f}" for each in steps(*map(Decimal, (first, last, step or "1")), last=True)]
    except (ValueError, InvalidOperation) as error:
        reason = error if isinstance(error, ValueError) else "these should be numbers"
        raise UsageError(f"-P from {first} to {last}: {reason}.") from None


def _typed(text: str) -> Scalar:
    """A number, if it would be spelt the same."""
    for kind in (int, float):
        with suppress(ValueError):
            if re.fullmatch(r"-?[\d.]+", text) and spell(number := kind(text)) == text:
                return number
    return text
