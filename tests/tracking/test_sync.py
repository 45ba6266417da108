"""`orchestrator sync`, and what `orchestrator ui` does before it starts a server."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from orchestrator.analysis.stored import read_stored
from orchestrator.tracking.destination import destination_of
from tests.mlflow_support import (
    assert_store_matches,
    client_for,
    history,
    shared_store,
    small_run,
    unused_port,
)
from tests.support import ORCHESTRATOR, call_cli, run_cli

LOG = """\
| model | size | params | backend | ngl | test | t/s |
| --- | ---: | ---: | --- | ---: | ---: | ---: |
| llama 7B Q4_0 | 3.56 GiB | 6.74 B | Vulkan | 99 | pp512 @ d1024 | {} ± 2.00 |
"""
# Loaded by every Python process. It refuses the network, which a SQLite store never needs.
TELEMETRY_PROBE = """
import sys

def audit(event, _):
    if event in ("socket.getaddrinfo", "socket.connect"):
        raise PermissionError("no network in this test")
    if event == "sqlite3.connect" and (telemetry := sys.modules.get("mlflow.telemetry")):
        with open("telemetry.txt", "a") as file:
            print("on" if telemetry.get_telemetry_client() else "off", file=file)

sys.addaudithook(audit)
"""


def test_eight_processes_at_once_on_a_new_store_land_in_one_experiment():
    sources = [small_run(f"run{n}") for n in range(7)]
    paths = [source.path for source in (*sources, sources[0])]  # two of them sync the same run
    processes = [subprocess.Popen([*ORCHESTRATOR, "sync", path]) for path in paths]
    assert [process.wait() for process in processes] == [0] * 8

    uri = f"sqlite:///{Path.cwd()}/outputs/mlflow.db"
    names = sorted(experiment.name for experiment in client_for(uri).search_experiments())
    assert names == ["Default", "orchestrator"]
    for source in sources:
        assert_store_matches(source.path, uri)


def test_telemetry_is_off_outside_pytest_too():
    small_run()
    Path("sitecustomize.py").write_text(TELEMETRY_PROBE)
    # MLflow turns it off by itself when it sees the variables of pytest or of a CI.
    bare = {"PATH": os.environ["PATH"], "HOME": str(Path.cwd()), "PYTHONPATH": str(Path.cwd())}
    done = run_cli("sync", "run", "--uri", shared_store(), env=bare)
    assert done.returncode == 0, done.stderr
    assert set(Path("telemetry.txt").read_text().split()) == {"off"}


def test_a_folder_synced_again_adds_only_its_new_files(capsys):
    uri, folder = shared_store(), Path("results")
    source = small_run(folder / "run")
    (folder / "qwen__vulkan.log").write_text(LOG.format(100.5))
    (folder / "system-state.json").write_text('{"kernel": {"param_iommu": "off"}}')
    (folder / "notes.txt").write_text("lunch")
    command = ("sync", folder, "--uri", uri, "--experiment", "folder")
    status, _, err = call_cli(capsys, *command)
    assert status == 0
    assert "notes.txt" in err

    shutil.copytree(folder / "run", folder / "zcopy")
    (folder / "qwen__rocm.log").write_text(LOG.format(200.5))
    times = {"results": [{"command": "ls", "mean": 0.2, "times": [0.1, 0.3]}]}
    (folder / "hyperfine.json").write_text(json.dumps(times))
    status, out, _ = call_cli(capsys, *command)
    assert status == 0
    assert sorted(Path(line).name for line in out.splitlines()) == [
        "hyperfine.json: 2 runs added",
        "qwen__rocm.log: 2 runs added",
        "qwen__vulkan.log: 2 runs already there",
        "run: 3 runs already there",
    ]
    assert_store_matches(source.path, uri)

    client = client_for(uri)
    experiment = [client.get_experiment_by_name("folder").experiment_id]
    runs = client.search_runs(
        experiment, "params.model = 'qwen' and params.shape = 'pp512 @ d1024'"
    )
    speeds = {run.data.params["backend"]: run.data.metrics["tokens_per_sec"] for run in runs}
    assert speeds == {"vulkan": 100.5, "rocm": 200.5}
    shared = {"sweep": "results", "system.kernel.param_iommu": "off"}
    assert runs[0].data.params.items() >= shared.items()
    [log] = client.list_artifacts(runs[0].data.tags["mlflow.parentRunId"], "logs")
    assert log.path == f"logs/qwen__{runs[0].data.params['backend']}.log"
    [timed] = client.search_runs(experiment, "params.backend = 'ls'")
    assert history(uri, timed, "samples.seconds") == [(0, 0.1), (1, 0.3)]


def test_one_job_of_a_multirun_stands_for_the_whole(capsys):
    Path("sweep").mkdir()
    Path("sweep/mine.yaml").write_text(
        "# @package _global_\ngrid: {n: [1, 2]}\n"
        "backends: {a: {runner: command, argv: [echo, '{n}']}}\n"
    )
    plan = ["plan.min_blocks=1", "plan.max_blocks=1", "plan.warmup=0", "tracking.enabled=false"]
    shards = ["shard.count=2", "shard.index=0,1", "hydra.sweep.dir=multi"]
    done = run_cli("-m", "-cd", ".", "+sweep=mine", *plan, *shards)
    assert done.returncode == 0, done.stderr

    status, out, _ = call_cli(capsys, "sync", "multi/0", "multi/1", "--uri", shared_store())
    assert (status, out) == (0, f"{Path('multi').resolve()}: 3 runs added\n")
    assert_store_matches("multi", shared_store())


def test_a_store_that_fails_exits_4_and_says_what_to_do(capsys):
    small_run()
    address = f"127.0.0.1:{unused_port()}"
    status, out, err = call_cli(capsys, "sync", "run", "--uri", f"http://me:hunter2@{address}")
    assert (status, out) == (4, "")
    assert f"http://{address} was not written: Connection refused. Run this command again" in err
    assert "hunter2" not in err


def test_sync_goes_where_the_sweep_went_unless_told_otherwise(tmp_path, monkeypatch):
    project = tmp_path / "project"
    project.mkdir()
    monkeypatch.chdir(project)
    tracking = {"enabled": True, "uri": "sqlite:///own.db", "experiment": "own"}
    source = small_run(tmp_path / "run", tracking=tracking)
    monkeypatch.chdir(tmp_path)

    assert destination_of(source, None, None) == (f"sqlite:///{project}/own.db", "own")
    assert destination_of(source, "a.db", "x") == (f"sqlite:///{tmp_path}/a.db", "x")
    project.rmdir()  # as for a run that was copied from another machine
    copied = read_stored(tmp_path / "run")
    assert destination_of(copied, None, None).uri == f"sqlite:///{tmp_path}/outputs/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://mlflow.test")
    assert destination_of(source, None, None).uri == "https://mlflow.test"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["sync", "nowhere"], "nowhere does not exist"),
        (["sync", ".", "--timeout", "0"], "--timeout 0"),
        (["ui"], "there is no store"),
    ],
)
def test_bad_usage_exits_2_and_makes_no_store(capsys, arguments, said):
    status, _, err = call_cli(capsys, *arguments)
    assert status == 2
    assert said in err
    assert not Path("outputs").exists()


def test_ui_names_a_busy_port(capsys):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        status, _, err = call_cli(capsys, "ui", "--uri", shared_store(), "--port", port)
    assert status == 2
    assert f"--port {port}: Address already in use" in err


def test_ui_points_to_a_tracking_server_without_its_password(capsys):
    status, out, _ = call_cli(capsys, "ui", "--uri", "https://me:hunter2@mlflow.test")
    assert status == 0
    assert out.endswith(" https://mlflow.test\n")
