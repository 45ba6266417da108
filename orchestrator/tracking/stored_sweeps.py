"""The run directories whose copies a store keeps as artifacts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import url2pathname

from orchestrator.errors import UsageError, suggest
from orchestrator.tracking.store import (
    TELEMETRY_OFF,
    artifact_folder,
    display_uri,
    sqlite_path,
    without_secrets,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

_NEEDED = ("manifest.json", "jobs.jsonl", "multirun.json", "bisection.json")
_NEVER_A_JOB = ("logs", "sources")
_PAGE = 200
# By MLflow's own defaults a dead server costs minutes, and each file draws a progress bar.
_BRISK = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # its logs quote URIs, passwords included
}


def stored_sweeps(uri: str, experiment: str | None) -> Iterator[tuple[str, Path]]:
    """Each one's name in MLflow's terms, and a folder that lasts until the next is asked for."""
    database = sqlite_path(uri)
    if database is not None and not database.is_file():
        raise UsageError(f"there is no store at {database}.")
    os.environ.update(_BRISK | dict(os.environ) | TELEMETRY_OFF)
    from mlflow import MlflowClient

    with _read(uri):
        client = MlflowClient(uri)
        runs = list(_parents(client, experiment))
    for run in runs:
        name, place = f"runs:/{run.info.run_id}", urlsplit(run.info.artifact_uri)
        folders = [Path(url2pathname(place.path))] if place.scheme in ("", "file") else []
        if database is not None:  # which may have been moved, or served by `mlflow server`
            folders += [artifact_folder(database) / run.info.run_id / "artifacts"]
        if folder := next(filter(Path.is_dir, folders), None):
            yield name, folder
            continue
        with TemporaryDirectory() as copy:
            if place.scheme not in ("", "file"):
                with _read(uri):
                    _download(client, run.info.run_id, None, copy)
            yield name, Path(copy)


def _parents(client: "MlflowClient", experiment: str | None) -> Iterator["Run"]:
    """Of sweeps. Other programs' files have no seed."""
    known = {each.name: each.experiment_id for each in client.search_experiments()}
    if experiment is not None and experiment not in known:
        raise UsageError(f"--experiment: there is no '{experiment}'. {suggest(experiment, known)}")
    for own in [known[experiment]] if experiment else known.values():
        token = None
        while True:
            page = client.search_runs(
                [own], "tags.kind = 'sweep'", max_results=_PAGE, page_token=token
            )
            yield from (run for run in page if "seed" in run.data.params)
            if not (token := page.token):
                break


def _download(client: "MlflowClient", run_id: str, folder: str | None, target: str) -> None:
    for item in client.list_artifacts(run_id, folder):
        name = item.path.rpartition("/")[2]
        if item.is_dir and name not in _NEVER_A_JOB:
            _download(client, run_id, item.path, target)
        elif name in _NEEDED:
            client.download_artifacts(run_id, item.path, target)


@contextmanager
def _read(uri: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # MLflow passes on whatever its drivers raise
        reason = without_secrets(str(error).strip().partition("\n")[0], uri)
        raise UsageError(f"MLflow at {display_uri(uri)} cannot be read: {reason}") from None
