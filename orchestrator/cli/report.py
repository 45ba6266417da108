"""`orchestrator report`: the table of a stored run."""

import argparse
from pathlib import Path

from orchestrator.analysis.stored import read_stored
from orchestrator.errors import ExitStatus
from orchestrator.reports.terminal import make_console, print_result


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("orchestrator report", description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, metavar="RUN_DIR")
    parser.add_argument("--sort", choices=("config", "time"), default="config")
    flags = parser.parse_args(arguments)
    for path in flags.paths:
        print_result(make_console(), read_stored(path).result, flags.sort)
    return ExitStatus.FINISHED
