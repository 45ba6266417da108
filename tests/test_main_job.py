"""`+sweep=gemv` from config to MLflow, on a small shape, as a user runs it."""

import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

from orchestrator.journal.naming import new_run_path
from tests.mlflow_support import assert_store_matches
from tests.support import ORCHESTRATOR, read_journal, read_json, run_cli

SMALL = ["+sweep=gemv", "shapes=[]", "+shapes.mine={m:1,n:512,k:2048}", "cache=warm"]


def test_the_table_the_run_directory_and_the_store():
    done = run_cli(*SMALL, "plan.max_blocks=2", "plan.rounds=3", "sort=time")
    assert done.returncode == 0, done.stderr
    [run] = Path("outputs").glob("2*/*")
    assert str(run) in done.stderr
    result = read_json(run / "result.json")
    assert {row["status"] for row in result["measurements"]} == {"ok"}

    lines = [*filter(None, done.stdout.splitlines())]
    # A command is never wrapped, so that it can be pasted.
    assert max(len(line) for line in lines if not line.startswith("    orchestrator ")) <= 100
    assert {"µs", "GB/s", "interval", "verdict"} <= set(lines[1].split())
    first_case = [row for row in result["measurements"] if row["case"]["symmetric"]]
    by_time = [row["arm"] for row in sorted(first_case, key=lambda row: row["value"])]
    assert [line.split()[0] for line in lines if line.split()[0] in by_time][
        : len(by_time)
    ] == by_time

    assert len(read_journal(run)) == len(result["measurements"]) * 2 * 3 * 2
    assert any("gemv_tuned" in source.name for source in (run / "sources").iterdir())
    assert_store_matches(run, f"sqlite:///{Path.cwd()}/outputs/mlflow.db")


def test_a_terminal_gets_a_progress_bar_on_stderr():
    ours, theirs = pty.openpty()
    # Longer than the pause between two drawings, so that every job gets one.
    command = [*ORCHESTRATOR, "ab", "sleep 0.3", "plan.max_blocks=2", "tracking.enabled=false"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as sweep:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal says that its other end has closed
            while chunk := os.read(ours, 4096):
                shown += chunk
        assert b"ETA" not in sweep.stdout.read()
    assert "━".encode() in shown
    assert b"ETA" in shown


def test_runs_that_start_in_the_same_second_get_directories_of_their_own():
    assert len({new_run_path() for _ in range(20)}) == 20
