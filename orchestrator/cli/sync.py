"""`orchestrator sync`: run directories and foreign files into MLflow, as often as you like."""

import argparse
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.analysis.source import Source
from orchestrator.analysis.stored import is_stored, read_stored
from orchestrator.cli.messages import warn
from orchestrator.errors import ExitStatus, UsageError
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.readers import read_parts
from orchestrator.readers.foreign import SYSTEM_STATE, read_system_state
from orchestrator.tracking.destination import Destination, destination_of
from orchestrator.tracking.record import Changes
from orchestrator.tracking.runs import record_of
from orchestrator.tracking.store import DEFAULT_EXPERIMENT, DEFAULT_URI, StoreError, display_uri
from orchestrator.tracking.writer import Writer, sole_writer
from orchestrator.vocabulary import counted


def main(arguments: list[str]) -> int:
    flags = _parse(arguments)
    by_destination: dict[Destination, list[Source]] = {}
    for source in _distinct(flags.paths):
        destination = destination_of(source, flags.uri, flags.experiment)
        by_destination.setdefault(destination, []).append(source)

    status = ExitStatus.FINISHED
    for (uri, experiment), sources in by_destination.items():
        warn(f"Writing to the experiment '{experiment}' at {display_uri(uri)}")
        try:
            with Writer(uri, experiment, flags.timeout, any_pace=True) as writer:
                for source in sources:
                    print(f"{source.path}: {_describe(_write(writer, source))}", flush=True)
        except StoreError as error:
            warn(
                f"error: MLflow at {display_uri(uri)} was not written: {error}. Run this command "
                "again to go on from here; --uri chooses another store, --timeout waits longer."
            )
            status = ExitStatus.STOPPED_SHORT
    return status


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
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
        default=6.0,
        metavar="SECONDS",
        help="give up on a store that is silent for this long (default: %(default)g)",
    )
    flags = parser.parse_args(arguments)
    if not 0 < flags.timeout < math.inf:
        raise UsageError(f"--timeout {flags.timeout:g}: give a number of seconds above 0.")
    return flags


def _distinct(paths: list[Path]) -> list[Source]:
    """Of the copies of one sweep, the one that got furthest."""
    sources: dict[str, Source] = {}
    for source in (source for path in paths for source in _sources_at(path)):
        if source.id not in sources or _journal_size(source) > _journal_size(sources[source.id]):
            sources[source.id] = source
    return list(sources.values())


def _journal_size(source: Source) -> int:
    return sum(run.directory.journal_file.stat().st_size for run in source.runs)


def _sources_at(path: Path) -> Iterator[Source]:
    """Each foreign file on its own, so that it is the same source whatever lies beside it."""
    for part in read_parts([path], warn):
        if part.runs and RunDirectory(part.path.parent).multirun_file.is_file():
            yield read_stored(part.path.parent)  # alone, the job's runs would be there twice
        elif part.runs:
            yield part
        elif is_stored(part.path):
            warn(f"skipped {part.path}: none of its jobs has started.")
        elif part.path.is_dir():
            for file in dict.fromkeys(row.source for row in part.result.measurements if row.source):
                yield from _sources_at(Path(file))
        else:
            with suppress(UsageError):  # as a rule there is none
                state = read_system_state(part.path.with_name(SYSTEM_STATE))
                part = replace(part, system=part.system | state)
            yield part


def _write(writer: Writer, source: Source) -> Changes:
    with sole_writer(source.path, wait_s=0) as is_ours:
        if is_ours:
            return writer.write(record_of(source))
    warn(f"Waiting for another process that is writing {source.path} to MLflow.")
    with sole_writer(source.path, wait_s=math.inf):
        return writer.write(record_of(source))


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
