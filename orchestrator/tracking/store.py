"""Finding and opening the MLflow store."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SQLITE = "sqlite:///"
# MLflow reads these as it is imported. Its own retry defaults spend minutes on a dead server.
TELEMETRY_OFF = {"MLFLOW_DISABLE_TELEMETRY": "true"}
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}


def store_uri(configured: str | None, base: Path) -> str:
    """A relative SQLite path is taken from `base`, and made absolute."""
    uri = configured or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}outputs/mlflow.db"
    database = sqlite_path(uri)
    return uri if database is None else f"{_SQLITE}{base / database}"


def sqlite_path(uri: str) -> Path | None:
    return Path(uri.removeprefix(_SQLITE)).expanduser() if uri.startswith(_SQLITE) else None


def open_client(uri: str) -> "MlflowClient":
    os.environ.update(_IMPATIENT | dict(os.environ) | TELEMETRY_OFF)
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    from mlflow import MlflowClient

    logging.getLogger("alembic").setLevel(logging.WARNING)
    if database := sqlite_path(uri):
        database.parent.mkdir(parents=True, exist_ok=True)
    return MlflowClient(tracking_uri=uri)


def experiment_id(client: "MlflowClient", name: str) -> str:
    if experiment := client.get_experiment_by_name(name):
        return str(experiment.experiment_id)
    database = sqlite_path(client.tracking_uri)
    # Beside the database; MLflow's own choice would be whatever the current directory is.
    artifacts = (database.parent / "mlartifacts").as_uri() if database else None
    # The kind makes the UI open on the table of runs, not on GenAI traces.
    kind = {"mlflow.experimentKind": "custom_model_development"}
    return str(client.create_experiment(name, artifact_location=artifacts, tags=kind))
