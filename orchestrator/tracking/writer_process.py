"""The process in which MLflow runs. `writer.py` starts it, and reads what it sends:

READY once it turns to the store, a number after each call (see `Mirror`), the `Changes` of each
record, or a `StoreError`, which is its last word.
"""

import os
import sys
import threading
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from orchestrator.tracking.store import StoreError, without_secrets

READY = "ready"
_LONGEST_REASON = 300


def main() -> None:
    channel = Connection(int(sys.argv[1]))
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(channel, inbox), daemon=True).start()
    uri, experiment = inbox.get()
    try:
        _serve(uri, experiment, channel, inbox)
    except Exception as error:
        reason = without_secrets(_reason(error), uri)
        channel.send(StoreError(reason.strip().partition("\n")[0][:_LONGEST_REASON].rstrip(". ")))


def _listen(channel: Connection, inbox: SimpleQueue[Any]) -> None:
    """Ends this process when the orchestrator is gone, even if a call to the store hangs."""
    try:
        while True:
            inbox.put(channel.recv())
    finally:
        os._exit(0)


def _serve(uri: str, experiment: str, channel: Connection, inbox: SimpleQueue[Any]) -> None:
    from mlflow import MlflowClient

    from orchestrator.tracking.connection import experiment_id, prepare
    from orchestrator.tracking.mirror import Mirror

    prepare(uri)
    channel.send(READY)
    client = MlflowClient(uri)
    mirror = Mirror(client, experiment_id(client, experiment), channel.send)
    while True:
        channel.send(mirror.write(inbox.get()))


def _reason(error: BaseException) -> str:
    """`Connection refused` lies under four layers that each quote the one below."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, ConnectionError) and cause.strerror:
            return cause.strerror
        cause = cause.__cause__ or cause.__context__
    return str(error) or type(error).__name__


if __name__ == "__main__":
    main()
