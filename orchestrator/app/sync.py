"""Run directories and foreign files into MLflow, as often as you like."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.analysis.source import Source
from orchestrator.analysis.stored import is_stored, read_stored
from orchestrator.errors import UsageError
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.readers import read_parts
from orchestrator.readers.foreign import SYSTEM_STATE, read_system_state
from orchestrator.tracking.destination import Destination, destination_of
from orchestrator.tracking.record import Changes
from orchestrator.tracking.runs import record_of
from orchestrator.tracking.writer import Writer, sole_writer


def by_destination(
    paths: list[Path], uri: str | None, experiment: str | None, warn: Callable[[str], None]
) -> dict[Destination, list[Source]]:
    sources: dict[Destination, list[Source]] = {}
    for source in _distinct(paths, warn):
        sources.setdefault(destination_of(source, uri, experiment), []).append(source)
    return sources


def sync(
    destination: Destination, sources: list[Source], timeout_s: float, warn: Callable[[str], None]
) -> Iterator[tuple[Source, Changes]]:
    """Each source as soon as it is written. Raises StoreError."""
    with Writer(destination.uri, destination.experiment, timeout_s, any_pace=True) as writer:
        for source in sources:
            yield source, _write(writer, source, warn)


def _distinct(paths: list[Path], warn: Callable[[str], None]) -> list[Source]:
    """Of the copies of one sweep, the one that got furthest. Equal files are not copies."""
    sources: dict[str | Path, Source] = {}
    for source in (source for path in paths for source in _sources_at(path, warn)):
        key = source.id if source.runs else source.path.resolve()
        if key not in sources or _journal_size(source) > _journal_size(sources[key]):
            sources[key] = source
    return list(sources.values())


def _journal_size(source: Source) -> int:
    return sum(run.directory.journal_file.stat().st_size for run in source.runs)


def _sources_at(path: Path, warn: Callable[[str], None]) -> Iterator[Source]:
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
                yield from _sources_at(Path(file), warn)
        else:
            with suppress(UsageError):  # as a rule there is none
                state = read_system_state(part.path.with_name(SYSTEM_STATE))
                part = replace(part, system=part.system | state)
            yield part


def _write(writer: Writer, source: Source, warn: Callable[[str], None]) -> Changes:
    with sole_writer(source.path, wait_s=0) as is_ours:
        if is_ours:
            return writer.write(record_of(source))
    warn(f"Waiting for another process that is writing {source.path} to MLflow.")
    with sole_writer(source.path, wait_s=math.inf):
        return writer.write(record_of(source))
