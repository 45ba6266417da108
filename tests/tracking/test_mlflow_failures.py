"""A store that fails costs a warning and a bounded time. benchmarks/mlflow_store.py times it."""

import base64
import socket
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil
import pytest
from sqlalchemy import make_url

from orchestrator.tracking import tracker
from orchestrator.tracking.patience import Patience
from orchestrator.tracking.store import (
    TIMEOUT_VARIABLE,
    display_uri,
    sqlite_path,
    store_uri,
    without_secrets,
)
from orchestrator.tracking.tracker import Tracker
from orchestrator.tracking.writer import sole_writer
from tests.mlflow_support import shared_store, small_run, unused_port
from tests.support import ORCHESTRATOR, call_cli


@pytest.fixture
def source():
    return small_run()


def seconds_spent(call_s, calls, *, start_up_s=3.0, any_pace=False):
    """Plays a write against a store that takes `call_s(n)` for its nth call."""
    patience = Patience(9.0, now=0.0, any_pace=any_pace)
    now = start_up_s
    patience.store_reached(now)
    for number in range(calls):
        answer_at = now + call_s(number)
        while now < answer_at:
            now = min(now + 0.1, answer_at)
            if patience.is_over(now):
                return now, "gave up"
        patience.call_done(0.2, now)
    return now, "written"


@pytest.mark.parametrize("call_s", [0.4, 1, 3, 1000])
def test_a_slow_or_silent_store_is_given_up_within_ten_seconds(call_s):
    seconds, outcome = seconds_spent(lambda _: call_s, calls=3000)
    assert outcome == "gave up"
    assert 9 <= seconds < 10


def test_a_large_write_goes_on_while_the_store_keeps_pace_hiccups_and_all():
    seconds, outcome = seconds_spent(lambda n: 2 if n % 500 == 499 else 0.03, calls=3000)
    assert outcome == "written"
    assert seconds > 90


def test_a_store_that_turns_slow_cannot_live_on_its_past():
    seconds, outcome = seconds_spent(lambda n: 0.03 if n < 2000 else 0.5, calls=3000)
    assert outcome == "gave up"
    assert seconds - (3 + 2000 * 0.03) < 10


def test_a_slow_start_on_a_crowded_machine_is_not_blamed_on_the_store():
    assert seconds_spent(lambda _: 0.1, calls=50, start_up_s=30)[1] == "written"


def test_sync_bears_any_pace_but_not_silence():
    assert seconds_spent(lambda _: 5, calls=50, any_pace=True)[1] == "written"
    assert seconds_spent(lambda _: 1000, calls=50, any_pace=True)[1] == "gave up"


def test_a_dead_server_costs_a_warning_and_no_more_updates(source, monkeypatch):
    monkeypatch.setattr(tracker, "FIRST_UPDATE_S", 0)
    uri, warnings, asked = f"http://127.0.0.1:{unused_port()}", [], []
    sweep = Tracker(uri, "my runs", warnings.append)
    for _ in range(3):
        sweep.update(lambda: asked.append(1) or source)
    assert len(asked) == len(warnings) == 1
    assert "Connection refused" in warnings[0]

    assert not sweep.finish(source)
    assert f"`orchestrator sync {source.path} --uri {uri} --experiment 'my runs'`" in warnings[1]
    sweep.close()
    assert len(warnings) == 2


def test_a_locked_database_is_given_up_and_leaves_no_process(source, monkeypatch):
    monkeypatch.setenv(TIMEOUT_VARIABLE, "1")
    monkeypatch.setattr(tracker, "FIRST_UPDATE_S", 0)
    uri, warnings = shared_store(), []
    before = set(psutil.Process().children())
    with closing(sqlite3.connect(sqlite_path(uri))) as other:
        other.execute("BEGIN EXCLUSIVE")
        sweep = Tracker(uri, "orchestrator", warnings.append)
        sweep.update(lambda: source)
    assert not sweep.finish(source)  # the time for it is spent
    assert all("locked" in warning for warning in warnings)
    assert "orchestrator sync" in warnings[1]
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize("seconds", ["soon", "0", "nan"])
def test_a_timeout_that_is_none_is_refused_before_the_first_job(capsys, monkeypatch, seconds):
    monkeypatch.setenv(TIMEOUT_VARIABLE, seconds)
    status, _, err = call_cli(capsys, "ab", "touch ran")
    assert (status, TIMEOUT_VARIABLE in err, Path("ran").exists()) == (2, True, False)


def test_the_writer_dies_with_a_killed_sync_even_while_the_store_hangs(source):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(300)
        uri = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with subprocess.Popen([*ORCHESTRATOR, "sync", "run", "--uri", uri]) as sync:
            connection, _ = silent.accept()
            assert connection.recv(4, socket.MSG_WAITALL) == b"GET "
            sync.kill()
        with connection:
            connection.settimeout(300)
            assert b"HTTP/1.1" in connection.makefile("rb").read()  # read up to its close


def test_credentials_reach_the_server_and_no_message(source, monkeypatch):
    heard = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(base64.b64decode(self.headers["Authorization"].split()[1]))
            self.send_response(401)
            self.end_headers()
            self.wfile.write(b"refused " + heard[-1])

    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "bench")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "hunter2")
    warnings = []
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        uri = f"http://bench:hunter2@127.0.0.1:{server.server_port}"
        assert not Tracker(uri, "orchestrator", warnings.append).finish(source)
    assert heard == [b"bench:hunter2"]
    assert "401" in warnings[0]
    assert "hunter2" not in warnings[0]


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://me:p%40ss@mlflow.test/x", "https://mlflow.test/x"),
        ("postgresql://me:p@ss@db.test/runs?password=p@ss", "postgresql://db.test/runs"),
        ("mysql://db.test/runs?password=p@ss&ssl=1", "mysql://db.test/runs?ssl=1"),
        ("sqlite:////home/me@work/mlflow.db", "sqlite:////home/me@work/mlflow.db"),
    ],
)
def test_a_uri_is_shown_without_credentials(uri, shown):
    assert display_uri(uri) == shown
    assert without_secrets(f"cannot open {uri}", uri) == f"cannot open {shown}"


def test_the_store_is_the_configured_one_else_the_environments_else_the_default(monkeypatch):
    base = Path("/project")
    assert store_uri(None, base) == "sqlite:////project/outputs/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://mlflow.test")
    assert store_uri(None, base) == "https://mlflow.test"
    assert store_uri("sqlite:////data/a.db", base) == "sqlite:////data/a.db"
    assert store_uri("mine.db", base) == "sqlite:////project/mine.db"


def test_any_directory_can_hold_the_store():
    base = Path("/data/50%41 faster? é")
    uri = store_uri("sqlite:///a.db?timeout=5", base)
    assert sqlite_path(uri) == Path(make_url(uri).database) == base / "a.db"
    assert make_url(uri).query == {"timeout": "5"}


def test_a_short_sweep_never_builds_its_source_or_imports_mlflow():
    program = (
        "import sys; from orchestrator.tracking.tracker import Tracker\n"
        "Tracker('sqlite:///a.db', 'x', sys.exit).update(lambda: sys.exit('asked'))\n"
        "assert 'mlflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert not list(Path().iterdir())


def test_a_sweep_of_a_few_minutes_is_written_only_at_its_end(monkeypatch):
    monkeypatch.setattr(tracker, "FIRST_UPDATE_S", 0)
    Tracker("sqlite:///a.db", "x", pytest.fail, budget_s=240).update(pytest.fail)


def test_a_writer_made_ready_ends_with_an_interrupted_sweep():
    before = set(psutil.Process().children())
    sweep = Tracker(shared_store(), "orchestrator", pytest.fail)
    sweep.get_ready()
    assert set(psutil.Process().children()) - before
    sweep.close()
    assert set(psutil.Process().children()) <= before


def test_an_update_gives_way_to_a_sync_of_the_same_sweep(source, monkeypatch):
    monkeypatch.setattr(tracker, "FIRST_UPDATE_S", 0)
    with sole_writer(source.path, wait_s=0) as is_ours:
        assert is_ours
        Tracker("sqlite:///new.db", "x", pytest.fail).update(lambda: source)
    assert not Path("new.db").exists()
