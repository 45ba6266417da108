"""Opening the store and the experiment, whoever else is doing the same. Imports MLflow."""

import time
from importlib import import_module
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import LifecycleStage
from mlflow.exceptions import MlflowException

from orchestrator.tracking.store import (
    StoreError,
    artifact_folder,
    is_server,
    sqlite_path,
    sqlite_uri,
)
from orchestrator.tracking.views import experiment_tags


def prepare(uri: str) -> None:
    """The slow part of opening a store, in which nothing waits for the store itself."""
    if not is_server(uri):
        import_module("mlflow.store.tracking.sqlalchemy_store")
    database = sqlite_path(uri)
    if database is not None and _is_new(database):
        database.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(database.with_name(f".{database.name}.lock")):
            if _is_new(database):
                _create(database)


def _is_new(database: Path) -> bool:
    return not database.exists() or database.stat().st_size == 0


def _create(database: Path) -> None:
    """Whole or not at all: MLflow cannot finish a schema whose making was interrupted."""
    partial = database.with_name(f".{database.name}.partial")
    for leftover in (partial, Path(f"{partial}-journal")):
        leftover.unlink(missing_ok=True)
    MlflowClient(sqlite_uri(partial))
    partial.replace(database)


def experiment_id(client: MlflowClient, name: str) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        database = sqlite_path(client.tracking_uri)
        artifacts = artifact_folder(database).as_uri() if database else None
        tags = experiment_tags(int(time.time() * 1000))
        try:
            return str(client.create_experiment(name, artifacts, tags))
        except MlflowException:
            experiment = client.get_experiment_by_name(name)  # another process may have won
            if experiment is None:
                raise
    if experiment.lifecycle_stage == LifecycleStage.DELETED:
        raise StoreError(
            f"its experiment '{name}' is deleted: choose another name, or bring it back with "
            f"`mlflow experiments restore -x {experiment.experiment_id}`"
        )
    return str(experiment.experiment_id)
