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


class Exit(NamedTuple):
    status: int = ExitStatus.FINISHED
    directory: Path | None = None
    """Of the sweep that the command ran."""
    error: str = ""
    is_gated: bool = False
    """The status is then a gate's answer, which lost output must not change."""
