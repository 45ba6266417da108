"""The time that is charged to the budget. A pause, as after Ctrl-Z, is not."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Meter:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._since = self._clock()
        self._set_up_s = 0.0
        self._was_paused = False

    @contextmanager
    def noticing_pauses(self) -> Iterator[None]:
        """By their end, since SIGSTOP cannot be caught."""

        def notice(*_: object) -> None:
            self._was_paused = True

        previous = signal.signal(signal.SIGCONT, notice)
        try:
            yield
        finally:
            signal.signal(signal.SIGCONT, previous)

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        start = self._clock()
        yield
        self._set_up_s += self._clock() - start

    def forget_pause(self) -> bool:
        """Whether there was one. If so, all the time since the last charge is free."""
        was_paused, self._was_paused = self._was_paused, False
        if was_paused:
            self._since, self._set_up_s = self._clock(), 0.0
        return was_paused

    def charge(self) -> tuple[float, float]:
        """The seconds since the last charge, and the part of them that was set-up."""
        self.forget_pause()
        before, self._since = self._since, self._clock()
        set_up_s, self._set_up_s = self._set_up_s, 0.0
        return self._since - before, set_up_s
