"""The processes that a test started, known by a variable that they inherit even when detached."""

import os
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

_MARKER = "ORCHESTRATOR_TEST_OWNER"


def own_processes():
    """The live ones, stopped or not."""
    marker = f"{_MARKER}={os.environ[_MARKER]}".encode()
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):  # gone by now, or another user's
            if marker in Path(f"/proc/{pid}/environ").read_bytes():
                found.append(psutil.Process(pid))
    return found


def own_command_lines():
    found = {}
    for process in own_processes():
        with suppress(psutil.Error):
            found[process] = " ".join(process.cmdline())
    return found


@contextmanager
def owning_processes():
    """Whatever is started inside is ended on the way out."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(_MARKER, uuid.uuid4().hex)
        try:
            yield
        finally:
            _kill_own()


def _kill_own():
    while marked := own_processes():  # again, since one may have forked meanwhile
        for process in marked:
            with suppress(psutil.NoSuchProcess):
                # A child may have been given an environment without the marker.
                for each in (process, *process.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
        time.sleep(0.01)
