"""Ctrl-C, SIGTERM and a closed terminal, as an exception that unwinds the sweep."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Signalled(SystemExit):
    """A SystemExit, so that nothing on the way swallows it, and the exit status is right."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


@contextmanager
def signals_raise() -> Iterator[None]:
    def stop(number: int, _: object) -> None:
        raise Signalled(128 + number)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # else it runs under nohup
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
