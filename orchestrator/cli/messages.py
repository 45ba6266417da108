"""What goes to stderr, so that stdout holds results alone."""

import sys

from orchestrator.reports.sheet import one_line


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """For a message that quotes a file, whose text must not steer the terminal."""
    say(one_line(message))
