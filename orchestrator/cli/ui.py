"""`orchestrator ui`: MLflow's UI on the store in use, on loopback."""

import argparse
import os
import socket
import sys
from pathlib import Path

from orchestrator.errors import ExitStatus, UsageError
from orchestrator.tracking.store import TELEMETRY_OFF, sqlite_path, store_uri

_HOST = "127.0.0.1"


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("orchestrator ui", description="Open MLflow's UI.")
    parser.add_argument("--port", type=int, default=5000)
    parser.add_argument(
        "--uri", help="the store (default: MLFLOW_TRACKING_URI, else sqlite:///outputs/mlflow.db)"
    )
    flags = parser.parse_args(arguments)
    uri = store_uri(flags.uri, Path.cwd())
    if uri.startswith(("http://", "https://")):
        print(f"The store is a tracking server, which serves its own UI: {uri}")
        return ExitStatus.FINISHED
    database = sqlite_path(uri)
    if database is not None and not database.exists():
        raise UsageError(f"there is no store at {database} yet. Run a sweep first, or pass --uri.")
    _refuse_busy_port(flags.port)

    print(
        f"MLflow's UI will be at http://{_HOST}:{flags.port} in a moment. Ctrl-C stops it.",
        flush=True,
    )
    server = ["server", "--backend-store-uri", uri, "--host", _HOST, "--port", str(flags.port)]
    if database is not None:
        server += ["--artifacts-destination", str(database.parent / "mlartifacts")]
    # One worker and no job runners: by default the server starts a dozen processes, which would
    # disturb a benchmark on the same machine.
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-P", "-m", "mlflow", *server, "--workers", "1"]
    return os.execve(sys.executable, command, quiet | dict(os.environ) | TELEMETRY_OFF)


def _refuse_busy_port(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UsageError(f"--port {port}: {error}. Choose another.") from None
