"""Mistakes that the user can mend, and the exit statuses."""

import difflib
from collections.abc import Iterable
from enum import IntEnum

_MOST_CHOICES_LISTED = 12


class ExitStatus(IntEnum):
    FINISHED = 0
    NOTHING_MEASURED = 1
    BAD_USAGE = 2
    GATE_FAILED = 3
    STOPPED_SHORT = 4
    INTERRUPTED = 130
    TERMINATED = 143


class UsageError(Exception):
    """Bad usage, config or input. The message is printed without a traceback."""


class StoppedShortError(Exception):
    """The sweep cannot go on now, and can be resumed."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The nearest valid choice as a sentence, and all of them where they are few."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if not by_folded:
        return "There are none to choose from."
    [nearest] = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0)
    sentence = f"Did you mean '{by_folded[nearest]}'?"
    if 1 < len(by_folded) <= _MOST_CHOICES_LISTED:
        sentence += f" Choices: {', '.join(by_folded.values())}."
    return sentence
