"""What each command starts and ends with."""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple, NoReturn

from orchestrator.errors import ExitStatus, UsageError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise UsageError(message)


def add_globs(parser: Parser, verb: str) -> None:
    for flag, which in (("--only", "only"), ("--skip", "all but")):
        text = f"{verb} {which} the arms or cases that match; repeat it for each"
        parser.add_argument(flag, action="append", default=[], metavar="GLOB", help=text)


def add_revisions(parser: Parser) -> None:
    add = parser.add_argument
    text = "run in a checkout of it; repeat it for each. `.` is the working tree"
    add("--rev", action="append", default=[], help=text)
    add("--build", metavar="COMMAND", help="a shell's line that builds each revision, untimed")
    add("--repo", metavar="DIR", help="the repository of the revisions (default: the one here)")


class Exit(NamedTuple):
    status: int = ExitStatus.FINISHED
    directory: Path | None = None
    """Of the sweep that the command ran."""
    error: str = ""
    is_gated: bool = False
    """The status is then a gate's answer, which lost output must not change."""
