"""Where the MLflow store is, and how to speak of it without giving away its credentials."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from orchestrator.errors import UsageError

DEFAULT_URI = "sqlite:///outputs/mlflow.db"
DEFAULT_EXPERIMENT = "orchestrator"
# MLflow reads this as it is imported.
TELEMETRY_OFF = {"MLFLOW_DISABLE_TELEMETRY": "true"}
# What `orchestrator ui` and its server agree on.
STORE_VARIABLE = "MLFLOW_BACKEND_STORE_URI"
START_PAGE = "/start"
TIMEOUT_VARIABLE = "ORCHESTRATOR_MLFLOW_TIMEOUT"

_SQLITE = "sqlite:///"
# Up to the last @ before the query, since people do not always escape their passwords.
_USER_INFO = re.compile(r"(?<=://)(?!/)((?:[^?\s]|\?(?!\w+=))*)@")
_IN_QUERY = re.compile(r"(?<=[?&])(?:password|pwd|token|secret)=[^&\s]*&?", re.IGNORECASE)
_SECRET_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "DATABRICKS_TOKEN")


class StoreError(Exception):
    """The store was not written, or only in part. The message holds no credentials."""


def store_uri(configured: str | None, base: Path) -> str:
    """A relative SQLite path is taken from `base`, and made absolute."""
    uri = configured or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
    if "://" not in uri and uri.endswith((".db", ".sqlite", ".sqlite3")):
        uri = sqlite_uri(Path(uri))
    database = sqlite_path(uri)
    _, mark, options = uri.partition("?")
    return uri if database is None else f"{sqlite_uri(base / database)}{mark}{options}"


def timeout_s(default: float) -> float:
    """How long to bear with a store: one that is far away, or on a crowded machine, needs more."""
    text = os.environ.get(TIMEOUT_VARIABLE) or default
    with suppress(ValueError):
        if 0 < (seconds := float(text)) < math.inf:
            return seconds
    raise UsageError(f"{TIMEOUT_VARIABLE}={text}: give a number of seconds above 0.")


def sqlite_path(uri: str) -> Path | None:
    if not uri.startswith(_SQLITE):
        return None
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])).expanduser()


def sqlite_uri(database: Path) -> str:
    """Escapes only what SQLAlchemy would misread, so that people can still read the path."""
    return _SQLITE + str(database).replace("%", "%25").replace("?", "%3F")


def artifact_folder(database: Path) -> Path:
    """Hidden, or `report outputs/` would find a copy of every run in it."""
    return database.parent / ".mlartifacts"


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def display_uri(uri: str) -> str:
    """Without user and password."""
    return _IN_QUERY.sub("", _USER_INFO.sub("", uri)).removesuffix("?")


def without_secrets(message: str, uri: str) -> str:
    """For messages from MLflow and its drivers, which quote whatever they were given."""
    secrets = [os.environ.get(name, "") for name in _SECRET_VARIABLES]
    if user_info := _USER_INFO.search(uri):
        password = user_info[1].split(":", 1)[-1]
        secrets += [password, unquote(password)]
    message = display_uri(message)
    for secret in filter(None, secrets):
        message = message.replace(secret, "***")
    return message
