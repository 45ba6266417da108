"""The store and the experiment that a stored source belongs in."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from orchestrator.analysis.source import Source
from orchestrator.errors import UsageError
from orchestrator.journal.naming import OUTPUTS
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.redaction import restore
from orchestrator.tracking.store import DEFAULT_EXPERIMENT, sqlite_path, store_uri


class Destination(NamedTuple):
    uri: str
    experiment: str


def destination_of(source: Source, uri: str | None, experiment: str | None) -> Destination:
    """What is not given is what the sweep itself used, so that `sync` completes that record."""
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI")
    if source.runs:
        manifest = source.runs[0].manifest
        tracking = manifest.config["tracking"]
        experiment = experiment or tracking["experiment"]
        # Without its launch directory the run is from another machine, and so is its store.
        if not uri and manifest.origin.launch_dir.is_dir():
            own = store_uri(restore(tracking["uri"]), manifest.origin.launch_dir)
            uri = None if _is_copy(source, own) else own
    experiment = experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT
    return Destination(store_uri(uri, Path.cwd()), experiment)


def _is_copy(source: Source, own_uri: str) -> bool:
    """Whether the run is still where it was made, and that is somewhere else."""
    manifest, here = source.runs[0].manifest, source.runs[0].directory.path.resolve()
    if manifest.directory:
        places = [manifest.directory]
    else:  # release 0.1.0 did not note it
        roots = _paths_in_store(source.id, own_uri)
        roots = roots or list((manifest.origin.launch_dir / OUTPUTS).glob("*/*"))
        places = [root / here.relative_to(source.path.resolve()) for root in roots]
    originals = {place.resolve() for place in places if _id_at(place) == manifest.id}
    return bool(originals) and here not in originals


def _paths_in_store(sweep_id: str, uri: str) -> list[Path]:
    """Read directly, since MLflow takes seconds to load."""
    database = sqlite_path(uri)
    if database is None:
        return []
    query = """SELECT path.value FROM tags AS id JOIN tags AS path USING (run_uuid)
               WHERE id.key = 'sweep_id' AND id.value = ? AND path.key = 'path'"""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", 1, uri=True)) as connection:
            return [Path(path) for (path,) in connection.execute(query, [sweep_id])]
    except sqlite3.Error:
        return []


def _id_at(path: Path) -> str | None:
    try:
        return RunDirectory(path).read_manifest().id
    except (OSError, UsageError):
        return None
