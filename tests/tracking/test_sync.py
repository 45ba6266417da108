"""`orchestrator sync`, and what `orchestrator ui` does before it starts a server."""

import json
import os
import shutil
import socket
import subprocess
from importlib.metadata import EntryPoints
from pathlib import Path

import pytest

from orchestrator.analysis.stored import read_stored
from orchestrator.app.sync import by_destination
from orchestrator.cli import ui
from orchestrator.tracking.destination import destination_of
from orchestrator.tracking.record import Changes
from tests.mlflow_support import (
    assert_store_matches,
    client_for,
    history,
    shared_store,
    small_run,
    unused_port,
    write_here,
)
from tests.support import ORCHESTRATOR, call_cli, read_json, run_cli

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


def test_several_processes_at_once_on_a_new_store_land_in_one_experiment():
    sources = [small_run(f"run{n}") for n in range(2)]
    paths = [source.path for source in (*sources, sources[0])]  # two of them sync the same run
    processes = [subprocess.Popen([*ORCHESTRATOR, "sync", path]) for path in paths]
    assert [process.wait() for process in processes] == [0] * 3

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


@pytest.mark.usefixtures("mlflow_here")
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


@pytest.mark.usefixtures("mlflow_here")
def test_one_job_of_a_multirun_stands_for_the_whole(capsys):
    Path("sweep").mkdir()
    Path("sweep/mine.yaml").write_text(
        "# @package _global_\ngrid: {n: [1, 2]}\n"
        "backends: {a: {runner: command, argv: [echo, '{n}']}}\n"
    )
    plan = ["plan.min_blocks=1", "plan.max_blocks=1", "plan.warmup=0", "tracking.enabled=false"]
    shards = ["shard.count=2", "shard.index=0,1", "hydra.sweep.dir=multi"]
    assert call_cli(capsys, "-m", "-cd", ".", "+sweep=mine", *plan, *shards)[0] == 0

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


@pytest.mark.parametrize("notes_its_place", [True, False])
@pytest.mark.parametrize("place", ["outputs/day/time", "elsewhere"])
def test_a_copy_goes_to_the_store_here_and_a_moved_run_to_its_own(
    tmp_path, monkeypatch, place, notes_its_place
):
    own = shared_store()
    source = small_run(place, tracking={"enabled": True, "uri": own, "experiment": "own"})
    if not notes_its_place:  # as release 0.1.0
        manifest = read_json(source.path / "manifest.json")
        del manifest["directory"]
        (source.path / "manifest.json").write_text(json.dumps(manifest))
    if place == "elsewhere":
        write_here(source, own, "own")
    copy = shutil.copytree(place, tmp_path / "desk" / "copy")
    monkeypatch.chdir(copy.parent)

    def uri_of(path):
        return destination_of(read_stored(path), None, None).uri

    assert uri_of(copy) == f"sqlite:///{copy.parent}/outputs/mlflow.db"
    assert uri_of(source.path) == own
    shutil.rmtree(source.path)
    assert uri_of(copy) == own


class Logs:
    """Syncs files into an experiment of their own."""

    def __init__(self, name):
        self._name = name

    def sync(self, *paths):
        [sources] = by_destination([*map(Path, paths)], shared_store(), None, pytest.fail).values()
        return [write_here(source, shared_store(), self._name) for source in sources]

    def runs(self, query="tags.kind = 'measurement'"):
        client = client_for(shared_store())
        return client.search_runs([client.get_experiment_by_name(self._name).experiment_id], query)

    def speeds(self):
        runs = self.runs()
        return sorted(
            (run.data.params["sweep"], run.data.metrics["tokens_per_sec"]) for run in runs
        )


@pytest.fixture
def logs(request):
    for folder in ("it's 100%", "other"):
        Path(folder).mkdir()
    return Logs(request.node.name)


def test_a_log_that_grew_stays_one_sweep_and_one_written_anew_is_another(logs):
    log = Path("it's 100%/qwen__vulkan.log")
    log.write_text(LOG.format(100))
    assert logs.sync(log) == [Changes(added=2)]
    log.write_text(LOG.format(100) + LOG.format(30).splitlines()[-1].replace("pp512", "tg128"))
    assert logs.sync(log)[0].added == 1
    assert logs.sync(log) == [Changes(unchanged=3)]
    assert len(logs.runs("tags.kind = 'sweep'")) == 1

    log.write_text(LOG.format(90))
    assert logs.sync(log) == [Changes(added=2)]
    assert [speed for _, speed in logs.speeds()] == [30, 90, 100]


def test_a_log_synced_before_its_first_result_loses_its_failure(logs):
    log = Path("other/qwen__vulkan.log")
    log.write_text("".join(LOG.splitlines(keepends=True)[:2]))
    logs.sync(log)
    log.write_text(LOG.format(100))
    logs.sync(log)
    assert [run.info.status for run in logs.runs("")] == ["FINISHED"] * 2


def test_equal_logs_in_two_folders_are_two_sweeps_and_a_moved_one_is_no_third(logs):
    for folder in ("it's 100%", "other"):
        Path(folder, "qwen__vulkan.log").write_text(LOG.format(100))
    assert logs.sync("it's 100%", "other") == [Changes(added=2)] * 2
    assert logs.sync("other", "it's 100%") == [Changes(unchanged=2)] * 2
    Path("other").rename("moved")
    logs.sync("moved")
    assert logs.speeds() == [("it's 100%", 100), ("moved", 100)]


def test_the_documented_filter_shows_a_backend_that_crashed_beside_the_others(logs):
    Path("other/qwen__vulkan.log").write_text(LOG.format(100))
    header = "".join(LOG.splitlines(keepends=True)[:2])
    Path("other/qwen__rocm.log").write_text(header + "Memory access fault by GPU node-1\n")
    logs.sync("other")
    runs = {run.data.params["backend"]: run for run in logs.runs("params.model = 'qwen'")}
    assert runs["rocm"].info.run_name.startswith("rocm · failed")
    assert runs["vulkan"].data.metrics["tokens_per_sec by test/pp512 _ d1024"] == 100
    assert len({run.data.tags["mlflow.runColor"] for run in runs.values()}) == 2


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


def test_ui_without_its_entry_point_starts_the_plain_server_and_says_so(capsys, monkeypatch):
    commands, port = [], unused_port()
    monkeypatch.setattr(ui, "entry_points", lambda group: EntryPoints())
    monkeypatch.setattr(os, "execve", lambda _, command, __: commands.append(command) or ui.Exit())
    _, out, err = call_cli(capsys, "ui", "--uri", shared_store(), "--port", port)
    assert out.endswith(f"http://127.0.0.1:{port}/\n")
    assert "Install it again" in err
    assert "--app-name" not in commands[0]
