"""Keeping MLflow up to date with a running sweep, at a cost that the store cannot raise."""

import math
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from orchestrator.analysis.source import Source
from orchestrator.tracking.record import Changes
from orchestrator.tracking.store import DEFAULT_EXPERIMENT, StoreError, display_uri

FIRST_UPDATE_S = 30.0
LARGEST_SHARE = 0.05
"""Of the sweep's time, for updates."""
# In all, for a store that fails. With the time to notice, that stays under 10 s.
_ALLOWANCE_S = 9.0


class Tracker:
    def __init__(self, uri: str, experiment: str, warn: Callable[[str], None]) -> None:
        self._uri = uri
        self._experiment = experiment
        self._warn = warn
        self._next_update = time.monotonic() + FIRST_UPDATE_S
        self._allowance_s = _ALLOWANCE_S
        self._left_running: Path | None = None

    def update(self, source: Callable[[], Source]) -> None:
        """Call it between jobs. It writes only now and then, and never raises."""
        started = time.monotonic()
        if started < self._next_update:
            return
        try:
            current = source()
            if self._write(current, self._allowance_s / 2, wait_s=0) is not None:
                self._left_running = current.path
        except Exception as error:  # the measurements go on, whatever the store does
            self._allowance_s -= min(time.monotonic() - started, self._allowance_s / 2)
            self._next_update = math.inf
            self._warn(f"{self._failure(error)} The sweep goes on, and tries again at its end.")
        else:
            now = time.monotonic()
            self._next_update = now + max(FIRST_UPDATE_S, (now - started) / LARGEST_SHARE)

    def finish(self, source: Source) -> bool:
        """False, after a warning, if the store failed. Never raises."""
        self._next_update = math.inf
        self._left_running = source.path  # should this write be interrupted
        try:
            changes = self._write(source, self._allowance_s, wait_s=self._allowance_s / 2)
            if changes is None:
                raise StoreError("another process is writing the same sweep")
        except Exception as error:
            command = self._sync_command(source.path)
            self._warn(f"{self._failure(error)} Nothing is lost: `{command}` completes it.")
            self._left_running = None
            return False
        self._left_running = None
        if changes.left_deleted:
            self._warn("Runs of this sweep were deleted in MLflow, and stay so until restored.")
        return True

    def close(self) -> None:
        """For a sweep that stops short. It does not wait for the store."""
        self._next_update = math.inf
        if path := self._left_running:
            self._left_running = None
            command = self._sync_command(path)
            self._warn(f"MLflow has only part of this sweep: `{command}` brings it up to date.")

    def _write(self, source: Source, allowance_s: float, wait_s: float) -> Changes | None:
        """None if another process is writing the same source."""
        from orchestrator.tracking.runs import record_of
        from orchestrator.tracking.writer import Writer, sole_writer

        deadline = time.monotonic() + allowance_s
        with sole_writer(source.path, wait_s) as is_ours:
            if not is_ours:
                return None
            with Writer(self._uri, self._experiment, deadline - time.monotonic()) as writer:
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
