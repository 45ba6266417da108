"""Mistakes that the user can mend, and the exit statuses."""

import difflib
from collections.abc import Iterable
from enum import IntEnum

_FEW_CHOICES = 12
_MOST_CHOICES_LISTED = 30
_NEAR = 0.55


class ExitStatus(IntEnum):
    FINISHED = 0
    NOTHING_MEASURED = 1
    BAD_USAGE = 2
    GATE_FAILED = 3
    STOPPED_SHORT = 4
    SKIP_COMMIT = 125
    ABORT_BISECTION = 128
    INTERRUPTED = 130
    PIPE_CLOSED = 141
    TERMINATED = 143


class UsageError(Exception):
    """Bad usage, config or input. The message is printed without a traceback."""


class StoppedShortError(Exception):
    """The sweep cannot go on now, and can be resumed."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The nearest valid choice as a sentence, and all of them if they are few or none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if not by_folded:
        return "There are none to choose from."
    listing = f"Choices: {', '.join(by_folded.values())}."
    cutoff = _NEAR if len(by_folded) <= _MOST_CHOICES_LISTED else 0
    for nearest in difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff):
        sentence = f"Did you mean '{by_folded[nearest]}'?"
        return f"{sentence} {listing}" if 1 < len(by_folded) <= _FEW_CHOICES else sentence
    return listing
