"""Keeping MLflow up to date with a running sweep, at a cost that the store cannot raise."""

import math
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.analysis.source import Source
from orchestrator.tracking.record import Changes
from orchestrator.tracking.store import DEFAULT_EXPERIMENT, StoreError, display_uri, timeout_s

if TYPE_CHECKING:
    from orchestrator.tracking.writer import Writer

FIRST_UPDATE_S = 30.0
LARGEST_SHARE = 0.05
"""Of the sweep's time, for updates."""
# Up to this budget, an update would take a share of the sweep that is better spent on samples.
_SHORT_SWEEP_S = 300.0
# In all, for a store that fails. With the time to notice, that stays under 10 s.
_ALLOWANCE_S = 9.0
# To load MLflow and hear from the store.
_SHORTEST_TRY_S = 5.5


class Tracker:
    def __init__(
        self, uri: str, experiment: str, warn: Callable[[str], None], budget_s: float | None = None
    ) -> None:
        self._uri = uri
        self._experiment = experiment
        self._warn = warn
        is_short = budget_s is not None and budget_s <= _SHORT_SWEEP_S
        self._next_update = time.monotonic() + (_SHORT_SWEEP_S if is_short else FIRST_UPDATE_S)
        self._ready_writer: Writer | None = None
        self._allowance_s = timeout_s(_ALLOWANCE_S)
        self._given_up: Exception | None = None
        self._partly_written: Path | None = None

    def update(self, source: Callable[[], Source]) -> None:
        """Call it between jobs. It writes only now and then, and never raises."""
        started = time.monotonic()
        if started < self._next_update:
            return
        try:
            self._write(source(), wait_s=0)
        except Exception as error:  # the measurements go on, whatever the store does
            self._next_update = math.inf
            self._allowance_s -= time.monotonic() - started
            if self._allowance_s < _SHORTEST_TRY_S:
                self._given_up = error
            self._warn(f"{self._failure(error)} The sweep goes on, and nothing is lost.")
        else:
            now = time.monotonic()
            self._next_update = now + max(FIRST_UPDATE_S, (now - started) / LARGEST_SHARE)

    def get_ready(self) -> None:
        """Call it after the last job: MLflow then loads while the caller does other things."""
        from orchestrator.tracking.writer import Writer

        self._next_update = math.inf
        if not self._given_up and not self._ready_writer:
            with suppress(OSError):  # `finish` tries again, and tells
                self._ready_writer = Writer(self._uri, self._experiment, self._allowance_s)

    def finish(self, source: Source) -> bool:
        """False, after a warning, if the store failed. Never raises."""
        self._next_update = math.inf
        try:
            if self._given_up:
                raise self._given_up
            changes = self._write(source, wait_s=self._allowance_s - _SHORTEST_TRY_S)
            if changes is None:
                raise StoreError("another process is writing the same sweep")
        except Exception as error:
            self._partly_written = None
            command = self._sync_command(source.path)
            self._warn(f"{self._failure(error)} Nothing is lost: `{command}` completes it.")
            return False
        self._partly_written = None
        if changes.left_deleted:
            self._warn("Runs of this sweep were deleted in MLflow, and stay so until restored.")
        return True

    def close(self) -> None:
        """For a sweep that stops short. It does not wait for the store."""
        self._next_update = math.inf
        if self._ready_writer:
            self._ready_writer.close()
        if path := self._partly_written:
            self._partly_written = None
            command = self._sync_command(path)
            self._warn(f"MLflow lacks the end of this sweep: `{command}` brings it up to date.")

    def _write(self, source: Source, wait_s: float) -> Changes | None:
        """None if another process is writing the same source."""
        from orchestrator.tracking.runs import record_of
        from orchestrator.tracking.writer import Writer, sole_writer

        self._partly_written = source.path
        deadline = time.monotonic() + self._allowance_s
        with sole_writer(source.path, wait_s) as is_ours:
            if not is_ours:
                return None
            left_s = deadline - time.monotonic()
            with self._ready_writer or Writer(self._uri, self._experiment, left_s) as writer:
                return writer.write(record_of(source))

    def _failure(self, error: Exception) -> str:
        return f"MLflow at {display_uri(self._uri)} was not written: {error}."

    def _sync_command(self, path: Path) -> str:
        words = ["orchestrator", "sync", str(path)]
        if display_uri(self._uri) == self._uri:  # else it would override the one with the password
            words += ["--uri", self._uri]
        if self._experiment != DEFAULT_EXPERIMENT:
            words += ["--experiment", self._experiment]
        return shlex.join(words)
