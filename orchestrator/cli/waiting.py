"""Whether a command waits for its plots and MLflow, or leaves them to the background."""

import argparse
import os

from orchestrator.cli.command import Parser

WAIT_VARIABLE = "ORCHESTRATOR_WAIT"
# Under these, whatever a command leaves running may be ended with it.
_ENDS_WITH_THE_COMMAND = ("CI", "SLURM_JOB_ID", "ORCHESTRATOR_LOCKED_BY")
_NO = ("", "0", "false", "no")


def add_wait_option(parser: Parser) -> None:
    parser.add_argument(
        "--wait",
        action=argparse.BooleanOptionalAction,
        help="end only when the report has its plots and MLflow has the run (default: in CI)",
    )


def must_wait(flags: argparse.Namespace) -> bool:
    if flags.wait is not None:
        return bool(flags.wait)
    if os.environ.get(WAIT_VARIABLE):
        return _is_set(WAIT_VARIABLE)
    return os.getpid() == 1 or any(map(_is_set, _ENDS_WITH_THE_COMMAND))


def _is_set(name: str) -> bool:
    return os.environ.get(name, "").lower() not in _NO
