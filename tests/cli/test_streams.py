"""A stdout or stderr that is closed or full."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support import ORCHESTRATOR, scripted_run


def status_with(redirections, *words):
    """Unless it is redirected, stdout is a pipe that nobody reads."""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        command = ["sh", "-c", f'exec "$@" {redirections}', "sh", *ORCHESTRATOR, *words]
        return subprocess.run(command, stdout=pipe).returncode


@pytest.mark.parametrize(
    ("redirections", "seconds", "status"),
    [("2>&1", 1, 0), (">/dev/full 2>&1", 2, 3), (">&- 2>&-", 1, 0)],
)
def test_a_sweep_keeps_its_status_and_its_reports(redirections, seconds, status):
    commands = [f"""echo '{{"seconds": {each}.000000}}'""" for each in (1, seconds)]
    words = ["--gate", "--timing=reported", "tracking.enabled=false", "hydra.run.dir=run"]
    assert status_with(redirections, "ab", *commands, *words) == status
    assert Path("run/report.html").is_file()


@pytest.mark.parametrize(
    ("redirections", "words", "status"),
    [
        ("", "compare old old --gate", 0),
        ("2>&1", "compare old new --gate", 3),
        ("", "report old", 141),
        (">/dev/full", "report old --format json", 2),
    ],
)
def test_lost_output_shows_in_the_status_unless_that_is_a_gates(redirections, words, status):
    scripted_run(lambda case, arm: 1.0, "old")
    scripted_run(lambda case, arm: 2.0, "new")
    assert status_with(redirections, *words.split()) == status
