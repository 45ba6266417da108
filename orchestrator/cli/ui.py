"""`orchestrator ui`: MLflow's UI on the store in use, on loopback."""

import os
import socket
import sys
from importlib.metadata import entry_points
from pathlib import Path

from orchestrator.app.catch_up import catch_up
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.messages import warn
from orchestrator.errors import UsageError
from orchestrator.tracking.backlog import Backlog
from orchestrator.tracking.store import (
    DEFAULT_URI,
    START_PAGE,
    STORE_VARIABLE,
    TELEMETRY_OFF,
    artifact_folder,
    display_uri,
    is_server,
    sqlite_path,
    store_uri,
)

_HOST = "127.0.0.1"
_APP = "orchestrator"  # an entry point, in pyproject.toml
# By default the server starts a dozen processes, which would disturb a benchmark on this machine.
_LEAN = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def main(arguments: list[str]) -> Exit:
    parser = Parser("orchestrator ui", description="Serve MLflow's UI.")
    parser.add_argument("--port", type=int, default=5000, help="(default: %(default)s)")
    parser.add_argument(
        "--uri", help=f"the store (default: MLFLOW_TRACKING_URI, else {DEFAULT_URI})"
    )
    flags = parser.parse_args(arguments)
    uri = store_uri(flags.uri, Path.cwd())
    catch_up(Backlog(uri), warn)
    if is_server(uri):
        print(f"The store is a tracking server, which serves its own UI: {display_uri(uri)}")
        return Exit()
    database = sqlite_path(uri)
    if database is not None and not database.is_file():
        raise UsageError(f"there is no store at {database} yet. Run a sweep first, or pass --uri.")
    _refuse_busy_port(flags.port)

    has_app = _APP in entry_points(group="mlflow.app").names
    if not has_app:
        warn(
            "warning: the UI opens without its view, since orchestrator was not installed after "
            "its last update. Install it again, or choose Measurements in the UI's Views menu."
        )
    page = f"{START_PAGE}?workflowType=machine_learning" if has_app else "/"
    address = f"http://{_HOST}:{flags.port}{page}"
    print(f"MLflow's UI takes a few seconds to start, and Ctrl-C stops it.\n{address}", flush=True)
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", _HOST, "--port", str(flags.port), "--uvicorn-opts=--no-access-log"]
    if has_app:
        command += ["--app-name", _APP]
    if database is not None:
        command += ["--artifacts-destination", str(artifact_folder(database))]
    store = {STORE_VARIABLE: uri}  # not as an argument, which anyone can list
    environment = _LEAN | dict(os.environ) | TELEMETRY_OFF | store
    return os.execve(sys.executable, command, environment)


def _refuse_busy_port(port: int) -> None:
    if not 0 < port < 2**16:
        raise UsageError(f"--port {port}: a port is a number from 1 to 65535.")
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise UsageError(f"--port {port}: {reason}. Choose another.") from None
