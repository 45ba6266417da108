"""`orchestrator sync`: run directories and foreign files into MLflow, as often as you like."""

import argparse
import math
from pathlib import Path

from orchestrator.app.sync import by_destination, sync
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.messages import warn
from orchestrator.errors import ExitStatus, UsageError
from orchestrator.tracking.record import Changes
from orchestrator.tracking.store import (
    DEFAULT_EXPERIMENT,
    DEFAULT_URI,
    StoreError,
    display_uri,
    timeout_s,
)
from orchestrator.vocabulary import counted


def main(arguments: list[str]) -> Exit:
    flags = _parse(arguments)
    status = ExitStatus.FINISHED
    destinations = by_destination(flags.paths, flags.uri, flags.experiment, warn)
    for destination, sources in destinations.items():
        uri, experiment = destination
        warn(f"Writing to the experiment '{experiment}' at {display_uri(uri)}")
        try:
            for source, changes in sync(destination, sources, flags.timeout, warn):
                print(f"{source.path}: {_describe(changes)}", flush=True)
        except StoreError as error:
            warn(
                f"error: MLflow at {display_uri(uri)} was not written: {error}. Run this command "
                "again to go on from here; --uri chooses another store, --timeout waits longer."
            )
            status = ExitStatus.STOPPED_SHORT
    return Exit(status)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
        "orchestrator sync",
        description="Log results to MLflow. It adds only what is missing, so it is safe to repeat.",
    )
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="run directories, logs, or folders"
    )
    parser.add_argument(
        "--uri",
        help=f"the store (default: MLFLOW_TRACKING_URI, else the run's own, else {DEFAULT_URI})",
    )
    parser.add_argument(
        "--experiment",
        help=f"(default: the run's own, else MLFLOW_EXPERIMENT_NAME, else {DEFAULT_EXPERIMENT})",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=timeout_s(6.0),
        metavar="SECONDS",
        help="give up on a store that is silent for this long (default: %(default)g)",
    )
    flags = parser.parse_args(arguments)
    if not 0 < flags.timeout < math.inf:
        raise UsageError(f"--timeout {flags.timeout:g}: give a number of seconds above 0.")
    return flags


def _describe(changes: Changes) -> str:
    if changes.store_is_ahead:
        return "left as it is, since MLflow holds a later state of this sweep"
    counts = {
        "added": changes.added,
        "updated": changes.updated,
        "already there": changes.unchanged,
        "deleted in MLflow and left so (its UI can restore runs)": changes.left_deleted,
    }
    return ", ".join(f"{counted(count, 'run')} {what}" for what, count in counts.items() if count)
