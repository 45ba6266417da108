"""The process in which MLflow runs. `writer.py` starts it, and reads what it sends:

READY once it turns to the store, a number after each call (see `Mirror`), the `Changes` of each
record, or a `StoreError`, which is its last word.
"""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from orchestrator.tracking.store import StoreError, without_secrets

READY = "ready"
_LONGEST_REASON = 300
# MLflow loads these where it finds them. Its own package `mlflow-skinny` does without.
_OPTIONAL = ("numpy", "pandas", "pyarrow", "scipy")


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
    with _quick_start():
        from mlflow import MlflowClient

        from orchestrator.tracking.connection import experiment_id, prepare
        from orchestrator.tracking.mirror import Mirror

        prepare(uri)
    channel.send(READY)
    client = MlflowClient(uri)
    mirror = Mirror(client, experiment_id(client, experiment), channel.send)
    while True:
        channel.send(mirror.write(inbox.get()))


@contextmanager
def _quick_start() -> Iterator[None]:
    """Takes a third off the time in which MLflow loads, which is most of what a write costs."""
    hidden = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
    for name in hidden:  # an artifact store may want one later
        del sys.modules[name]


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
