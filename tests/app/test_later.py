"""`ab` ends at its verdict, and the plots and MLflow follow."""

import os
import shutil
import sqlite3
import subprocess
import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator.app.catch_up import catch_up
from orchestrator.cli.waiting import must_wait
from orchestrator.engine import idle_work, locks
from orchestrator.tracking.backlog import Backlog
from orchestrator.tracking.store import store_uri
from tests.mlflow_support import new_store, unused_port
from tests.support import (
    call_cli,
    line_count,
    processes_running,
    processes_with,
    read_json,
    start_cli,
    wait_until,
)

DRAFT = "still being drawn"
ONCE = ("--no-wait", "plan.max_blocks=1")


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def without_background(monkeypatch):
    """As when it has crashed."""
    monkeypatch.setattr("orchestrator.app.later.start_when_idle", lambda *_: None)


def statuses_of_sweeps():
    query = "SELECT status FROM runs JOIN tags USING (run_uuid) WHERE key='kind' AND value='sweep'"
    with closing(sqlite3.connect("outputs/mlflow.db")) as connection:
        return sorted(status for (status,) in connection.execute(query))


def test_mlflow_gets_a_quick_run_and_a_killed_one_in_the_background():
    new_store()
    killed = start_cli("ab", "sleep 612.5", "--wait")
    wait_until(lambda: processes_running("sleep 612.5"))
    killed.kill()
    killed.communicate()

    code = "import sys; from orchestrator.cli.main import main; main(); print(*sys.modules)"
    words = ["ab", "true", "true", *ONCE, "hydra.run.dir=run", "plan.max_blocks=6"]
    with locks.hold({"gpu-9"}, Path("another"), print):
        environment = {k: v for k, v in os.environ.items() if k != "ORCHESTRATOR_LOCKED_BY"}
        environment["CUDA_VISIBLE_DEVICES"] = "0"
        # It returns only once both pipes are closed, while the background cannot have run.
        said = subprocess.run(
            [sys.executable, "-c", code, *words], capture_output=True, text=True, env=environment
        )
        assert {"numpy", "matplotlib", "mlflow"}.isdisjoint(said.stdout.split())
        assert len(read_json("run/result.json")["comparisons"]) == 1
        assert DRAFT in Path("run/report.html").read_text()
        assert statuses_of_sweeps() == []
    wait_until(lambda: not processes_with("idle_work"), timeout_s=500)  # it has a low priority
    assert statuses_of_sweeps() == ["FINISHED", "KILLED"]
    assert not Path("run/.not-in-mlflow").exists()
    pages = [Path("run/report.html"), *Path("outputs").rglob("report.html")]
    assert [DRAFT in page.read_text() for page in pages] == [False] * 3


@pytest.mark.usefixtures("without_background")
def test_ui_does_what_the_background_left_undone_and_the_next_ab_tells_a_failure(capsys):
    uri = f"http://127.0.0.1:{unused_port()}"
    words = ["ab", "true", *ONCE, f"tracking.uri={uri}"]
    assert "warning" not in call_cli(capsys, *words, "hydra.run.dir=run")[2]
    assert "Connection refused" in call_cli(capsys, "ui", "--uri", uri)[2]
    assert DRAFT not in Path("run/report.html").read_text()
    assert Backlog(uri).due("log") == [Path("run").resolve()]
    assert "Connection refused" in call_cli(capsys, *words)[2]


@pytest.mark.usefixtures("without_background")
def test_a_backlog_moves_with_its_folder_and_forgets_what_is_deleted(capsys):
    for name in ("kept", "deleted"):
        call_cli(capsys, "ab", "true", *ONCE, f"hydra.run.dir=outputs/{name}")
    shutil.rmtree("outputs/deleted")
    Path("host").mkdir()
    shutil.move("outputs", "host")
    backlog = Backlog(store_uri(None, Path("host").resolve()))
    assert backlog.due("log") == backlog.due("draw") == [Path("host/outputs/kept").resolve()]


@pytest.mark.usefixtures("without_background")
def test_an_ab_that_waits_also_logs_what_is_owed(capsys, monkeypatch):
    logged = []
    monkeypatch.setattr("orchestrator.app.catch_up._log", lambda *given: logged.extend(given[2]))
    monkeypatch.setattr("orchestrator.tracking.tracker.Tracker.get_ready", lambda _: None)
    monkeypatch.setattr("orchestrator.tracking.tracker.Tracker.finish", lambda *_: True)
    call_cli(capsys, "ab", "true", *ONCE, "hydra.run.dir=owed")
    call_cli(capsys, "ab", "true", *ONCE, "--wait")
    assert [source.path.name for source in logged] == ["owed"]


@pytest.mark.usefixtures("without_background")
def test_a_damaged_run_does_not_hold_up_the_others(capsys):
    for name in ("whole", "damaged"):
        call_cli(capsys, "ab", "true", *ONCE, "tracking.enabled=false", f"hydra.run.dir={name}")
    Path("damaged/manifest.json").write_text("{")
    said = []
    catch_up(Backlog(None), said.append)
    assert "damaged could not be read" in said[-1]
    assert DRAFT not in Path("whole/report.html").read_text()
    assert Backlog(None).due("draw") == []


def test_work_in_the_background_makes_way_for_a_benchmark_and_starts_again():
    Path("chore.py").write_text(
        "import time; print(file=open('starts', 'a'), flush=True); time.sleep(600)"
    )
    idle_work.start_when_idle("chore", Path("queue"), {"PYTHONPATH": "."})
    wait_until(lambda: line_count("starts") == 1)
    with locks.hold({"cpu"}, Path("run"), print):
        wait_until(lambda: not processes_with("-m chore"))
        assert line_count("starts") == 1
    wait_until(lambda: line_count("starts") == 2)


@pytest.mark.parametrize(
    ("flag", "environment", "waits"),
    [
        (None, {}, False),
        (True, {}, True),
        (None, {"CI": "true"}, True),
        (None, {"CI": "false"}, False),
        (False, {"CI": "true"}, False),
        (None, {"SLURM_JOB_ID": "7"}, True),
        (None, {"ORCHESTRATOR_WAIT": "1"}, True),
        (None, {"ORCHESTRATOR_WAIT": "0", "CI": "true"}, False),
    ],
)
def test_it_waits_where_the_background_would_be_ended(monkeypatch, flag, environment, waits):
    for name in ("CI", "SLURM_JOB_ID", "ORCHESTRATOR_WAIT"):
        monkeypatch.setenv(name, environment.get(name, ""))
    assert must_wait(Namespace(wait=flag)) == waits
