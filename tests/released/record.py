"""How tests/data/release-0.1.0 was made. The release's own Python runs this file.

It needs hyperfine, LLAMA_BUILDS, and the host name `released-host`, as `unshare --uts` can give.
"""

import io
import json
import os
import platform
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import project
import surface

import orchestrator

COMMAND = [sys.executable, "-m", "orchestrator"]


def cli(*words):
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def kill_in_mid_block(name, closed_blocks):
    words = project.sweep_words(name, f"outputs/killed-{name}")
    journal = Path(f"outputs/killed-{name}/jobs.jsonl")

    def is_time():
        lines = journal.read_text().splitlines() if journal.exists() else []
        closes = ["closes_block" in line for line in lines]
        return sum(closes) == closed_blocks and not any(closes[-2:])

    with subprocess.Popen([*COMMAND, *words, "plan.cooldown_s=0.02"]) as sweep:
        while sweep.poll() is None and not is_time():
            time.sleep(0.002)
        sweep.kill()
    assert is_time()


def make_runs():
    for name in project.SWEEPS:
        surface.output_of(cli, *project.sweep_words(name, f"outputs/{name}"))
    kill_in_mid_block("commands", 5)
    kill_in_mid_block("kernels", 2)
    hyperfine = ["hyperfine", "-N", "--runs=3", "--export-json=outputs/hyperfine.json"]
    subprocess.run([*hyperfine, "sleep 0.01", "sleep 0.02"], check=True)
    surface.output_of(cli, "sync", "outputs")


def use_and_dump_store():
    """With what a user does in the UI: a new name, a tag and a deletion."""
    from mlflow import MlflowClient

    client = MlflowClient("sqlite:///outputs/mlflow.db")
    experiment = client.get_experiment_by_name("orchestrator").experiment_id
    kept, deleted, *_ = client.search_runs(
        [experiment], "params.sweep = 'race' and params.ms = '9'"
    )
    client.update_run(kept.info.run_id, name="my favourite")
    client.set_tag(kept.info.run_id, "reviewed", "yes")
    client.delete_run(deleted.info.run_id)
    Path("mlflow.json").write_text(json.dumps(project.store_contents(client)))
    Path("mlflow.sql").write_text("\n".join(sqlite3.connect("outputs/mlflow.db").iterdump()))


def write_names():
    names = {probe.__name__: probe(cli) for probe in surface.NAMES}
    for name in project.SWEEPS:
        surface.output_of(cli, *project.sweep_words(name, name), "tracking.enabled=false")
        if name == "commands":
            surface.output_of(cli, "resume", name, "--retry-failed")
        names[f"stored_keys of {name}"] = surface.stored_keys(name)
    text = json.dumps(names, indent=1, sort_keys=True, default=sorted)
    (project.DATA / "names.json").write_text(text + "\n")


def write_archive():
    arms = json.loads(Path("outputs/kernels/manifest.json").read_text())["arms"]
    neutral = {
        str(Path.cwd()): project.FOLDER,
        arms[-1]["identity"]["device"]: project.DEVICE,
        os.environ["LLAMA_BUILDS"]: "/opt/llama",
        str(Path(orchestrator.__file__).parents[1]): "/opt/orchestrator",
    }
    files = [path for path in Path("outputs").rglob("*") if "mlflow.db" not in path.name]
    files += map(Path, ["mlflow.sql", "mlflow.json", "readings.json"])
    with tarfile.open(project.ARCHIVE, "w:xz") as archive:
        for path in sorted(filter(Path.is_file, files), key=lambda path: path.name):
            content = project.replaced(path.read_bytes(), neutral)
            member = tarfile.TarInfo(str(path))
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    assert platform.node() == project.HOST
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ |= {"XDG_CACHE_HOME": f"{folder}/cache", "ORCHESTRATOR_LOCK_DIR": folder}
        os.environ |= {"LOGNAME": "user", "MLFLOW_DISABLE_TELEMETRY": "true", "COLUMNS": "100"}
        project.copy_sources()
        make_runs()
        use_and_dump_store()
        Path("readings.json").write_text(json.dumps(surface.readings(cli)))
        write_archive()
        write_names()
