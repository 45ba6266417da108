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


class Exit(NamedTuple):
    status: int = ExitStatus.FINISHED
    directory: Path | None = None
    """Of the sweep that the command ran."""
    error: str = ""
    is_gated: bool = False
    """The status is then a gate's answer, which lost output must not change."""
