"""A stdout or stderr that is closed or full costs its text, and never a sweep or its status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast


class Forgiving:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._give_up(error)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        """Child processes, and Python's last flush, would meet the same error."""
        self.error = error
        _discard(self._stream.fileno())


@contextmanager
def forgiving_streams() -> Iterator[Forgiving]:
    """Gives stdout."""
    out, err = Forgiving(sys.stdout or _reopened(1)), Forgiving(sys.stderr or _reopened(2))
    with redirect_stdout(cast(TextIO, out)), redirect_stderr(cast(TextIO, err)):
        try:
            yield out
        finally:
            out.flush()
            err.flush()


def _reopened(descriptor: int) -> TextIO:
    """After `>&-`, the next file to be opened would get this number, and the output with it."""
    _discard(descriptor)
    return os.fdopen(descriptor, "w", encoding="utf-8", errors="replace", closefd=False)


def _discard(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_WRONLY)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)
