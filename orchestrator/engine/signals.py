"""Ctrl-C, SIGTERM and a closed terminal, as an exception that unwinds the sweep."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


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
        with never_dropping(Signalled):
            yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def never_dropping(kind: type[BaseException]) -> Iterator[None]:
    """A handler can run inside a finalizer, where Python prints what it raises and goes on.

    Raising from the hook would be dropped as well, so a profile function raises at the next call
    or return outside it. Python removes a profile function that raises.
    """
    report = sys.unraisablehook

    def rescue(dropped: "sys.UnraisableHookArgs") -> None:
        error = dropped.exc_value
        if not isinstance(error, kind):
            report(dropped)
            return

        def raise_again(frame: FrameType, *_: object) -> None:
            if frame.f_code is not rescue.__code__:
                raise error

        sys.setprofile(raise_again)

    sys.unraisablehook = rescue
    try:
        yield
    finally:
        sys.unraisablehook = report
