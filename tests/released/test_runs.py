"""What the release stored still gives the same numbers, syncs and resumes."""

import json
import platform
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from tests.mlflow_support import client_for
from tests.released import project, surface
from tests.support import ROOT, call_cli, read_journal, read_json

pytestmark = pytest.mark.usefixtures("mlflow_here")
# Sentences, which may be reworded; colours; and the marks by which `sync` sees a change.
FREE = {"text", "mlflow.note.content", "mlflow.runColor", "sync.digest", "sync.artifacts"}


@pytest.fixture
def cli(capsys):
    return partial(surface.output_of, partial(call_cli, capsys))


def assert_kept(old, new, where=""):
    """Keys may have been added."""
    if isinstance(old, dict):
        assert old.keys() - new.keys() == set(), where
        for key in old.keys() - FREE:
            assert_kept(old[key], new[key], f"{where}/{key}")
    elif isinstance(old, list) and where.endswith("/notes"):
        assert {note["kind"] for note in old} <= {note["kind"] for note in new}, where
    elif isinstance(old, list) and where.endswith("/artifacts"):
        assert set(old) <= set(new), where
    elif isinstance(old, list):
        assert len(old) == len(new), where
        for number, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{where}/{number}")
    elif isinstance(as_number(old), float):
        assert type(new) is type(old), where
        assert as_number(new) == pytest.approx(as_number(old), rel=1e-6, abs=1e-12), where
    else:
        assert new == old, where


def as_number(value):
    """A cell of a CSV file is text, whose last digits may differ between machines."""
    try:
        return float(value) if isinstance(value, str) and "." in value else value
    except ValueError:
        return value


def identity(run):
    return run["tags"]["sweep_id"], *map(run["params"].get, ("case", "arm", "stage"))


def test_reports_comparisons_and_exports_keep_their_keys_and_numbers(capsys):
    project.unpack()
    assert_kept(read_json("readings.json"), surface.readings(partial(call_cli, capsys)))


def test_the_store_opens_whole_and_a_sync_neither_repeats_nor_loses_anything(cli):
    project.unpack()
    client, released = client_for(project.restore_store()), read_json("mlflow.json")
    assert project.store_contents(client) == released
    assert "later state" not in cli("sync", "outputs")
    synced = project.store_contents(client)
    assert synced.keys() == released.keys()
    assert_kept(released, synced)


def test_a_fresh_store_gets_what_the_release_gave_its_own(cli):
    project.unpack()
    earlier = sorted((ROOT / "tests" / "data" / "format-1").iterdir())
    cli("sync", "outputs", *earlier, "--uri", "fresh.db")
    runs = project.store_contents(client_for(f"sqlite:///{Path.cwd()}/fresh.db")).values()
    fresh = {identity(run): run for run in runs}
    assert len(fresh) == len(runs)
    for run in read_json("mlflow.json").values():
        for own in ("mlflow.parentRunId", "mlflow.runName", "mlflow.user", "reviewed"):
            run["tags"].pop(own, None)
        del run["name"], run["lifecycle"]
        assert_kept(run, fresh[identity(run)], str(identity(run)))
    for path in earlier:
        [sweep_id] = (
            run["tags"]["sweep_id"] for run in runs if run["tags"].get("path") == str(path)
        )
        for row in read_json(path / "result.json")["measurements"]:
            same_arm = [run for key, run in fresh.items() if key[::2] == (sweep_id, row["arm"])]
            values = [run["metrics"].get(row["metric"], [[0, None]])[0][1] for run in same_arm]
            assert pytest.approx(row["value"]) in values


def device_here(cli):
    project.copy_sources()
    once = ["only=kernel", "plan=bracket", "tracking.enabled=false"]
    cli(*project.sweep_words("kernels", "probe"), *once)
    return read_json("probe/manifest.json")["arms"][0]["identity"]["device"]


@pytest.mark.parametrize("name", project.KILLED)
def test_a_killed_run_resumes_from_its_old_blocks_into_its_old_store(cli, name):
    # On another host its cases would start again, and on another device it would be refused.
    device = device_here(cli) if name == "killed-kernels" else project.DEVICE
    project.unpack(platform.node(), device)
    client, run = client_for(project.restore_store()), Path("outputs", name)
    journal, old_jobs = (run / "jobs.jsonl").read_bytes(), read_journal(run)
    before = json.loads(cli("report", run, "--format", "json"))
    assert "closes_block" not in old_jobs[-1]

    cli("resume", run)
    assert (run / "jobs.jsonl").read_bytes().startswith(journal)
    closed = [job for job in read_journal(run) if job.get("closes_block")]
    blocks = Counter((str(job["case"]), job["block"]) for job in closed)
    assert blocks == {(str(job["case"]), block): 1 for job in old_jobs for block in range(4)}
    after = read_json(run / "result.json")
    for old, new in zip(before["measurements"], after["measurements"], strict=True):
        assert (new["arm"], new["status"]) == (old["arm"], old["status"])
        if old["status"] == "ok":
            assert new["blocks"] == 4
            assert new["sample_count"] >= old["sample_count"] + 4 - old["blocks"]

    released, now = read_json("mlflow.json"), project.store_contents(client)
    assert now.keys() == released.keys()
    sweep_id = read_json(run / "manifest.json")["id"]
    for run_id, old in released.items():
        if old["tags"]["sweep_id"] == sweep_id:
            assert now[run_id]["status"] in ("FINISHED", "FAILED")
            samples = old["metrics"].get("samples.seconds", [])
            assert now[run_id]["metrics"].get("samples.seconds", [])[: len(samples)] == samples
