"""Which of the store's sweeps a file is. Imports MLflow.

A log has no id of its own: it grows, moves, and may equal another. Only the store can tell.
"""

import hashlib
import re
import tempfile
from pathlib import Path

from mlflow.entities import Run as Stored
from mlflow.exceptions import MlflowException

from orchestrator.tracking.record import Record
from orchestrator.tracking.stored_runs import (
    CALL_S,
    CONTENT,
    REPLACED,
    SWEEP_ID,
    Experiment,
    is_deleted,
)


def sweep_id_of(record: Record, file: Path, experiment: Experiment) -> str:
    def parents(query: str) -> list[Stored]:
        found = experiment.search(f"tags.kind = 'sweep' and {query}")
        return [run for run in found if REPLACED not in run.data.tags]

    like_path = re.sub(r"[^a-zA-Z0-9/.-]", "_", str(file))  # a filter cannot escape a quote
    here = [run for run in parents(f"tags.path LIKE '{like_path}'") if _path_of(run) == file]
    for run in here:
        if _content_of(run) == record.id:
            return _id_of(run)
    for run in here:
        if not is_deleted(run) and _has_grown(run, record, file, experiment):
            return _id_of(run)
    namesakes = parents(f"tags.{SWEEP_ID} = '{record.id}'")
    for run in namesakes + parents(f"tags.{CONTENT} = '{record.id}'"):
        if _content_of(run) == record.id and not _begins_with(_path_of(run), file):  # it moved
            return _id_of(run)
    if not namesakes:
        return record.id
    # With the ids in use, since this path may have held the same content before it grew.
    salt = repr((record.id, str(file), sorted(map(_id_of, here))))
    return hashlib.sha256(salt.encode()).hexdigest()[:32]


def _has_grown(parent: Stored, record: Record, file: Path, experiment: Experiment) -> bool:
    """It has every value that it had, or at least begins as it did."""
    children = experiment.search(
        f"tags.kind = 'measurement' and tags.{SWEEP_ID} = '{_id_of(parent)}'"
    )
    values = [set(run.data.metrics.items()) for run in children if not is_deleted(run)]
    now = {next(iter(run.metrics.items())) for run in record.children if run.metrics}
    if any(values) and all(own & now for own in values if own):
        return True
    with tempfile.TemporaryDirectory() as folder:
        try:
            copy = experiment.client.download_artifacts(
                parent.info.run_id, f"logs/{file.name}", folder
            )
        except (MlflowException, OSError):
            return False
        experiment.progress(CALL_S)
        return _begins_with(file, Path(copy))


def _begins_with(file: Path, beginning: Path) -> bool:
    try:
        return file.is_file() and file.read_bytes().startswith(beginning.read_bytes())
    except OSError:
        return False


def _id_of(run: Stored) -> str:
    return str(run.data.tags[SWEEP_ID])


def _content_of(run: Stored) -> str:
    return str(run.data.tags.get(CONTENT, _id_of(run)))


def _path_of(run: Stored) -> Path:
    return Path(run.data.tags.get("path", ""))
