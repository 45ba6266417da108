"""A user's folder as the release left it. Imports nothing private, so the release can run it."""

import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "data" / "release-0.1.0"
ARCHIVE = DATA / "outputs.tar.xz"
# What the archive has in place of the folder, the host and the OpenCL device that made it.
FOLDER, HOST, DEVICE = "/home/user/project", "released-host", "released-device"

SHARDS = ["shard.count=2", "shard.index=0,1"]
SWEEPS = {
    "commands": ["+sweep=commands"],
    "race": ["+sweep=race"],
    "kernels": ["+sweep=kernels"],
    "llama": ["+sweep=llama_builds"],
    "multirun": ["-m", "+sweep=commands", *SHARDS],
}
KILLED = ["killed-commands", "killed-kernels"]


def sweep_words(name, directory):
    key = "hydra.sweep.dir" if "-m" in SWEEPS[name] else "hydra.run.dir"
    return ["-cd", ".", *SWEEPS[name], f"{key}={directory}"]


def copy_sources():
    shutil.copytree(DATA / "project", ".", dirs_exist_ok=True)


def replaced(content, replacements):
    for old, new in replacements.items():
        content = content.replace(old.encode(), new.encode())
    return content


def unpack(host=HOST, device=DEVICE):
    """Into the current directory, as if it had all been made there."""
    copy_sources()
    here = {FOLDER: str(Path.cwd()), HOST: host, DEVICE: device}
    with tarfile.open(ARCHIVE) as archive:
        for member in archive:
            path = Path(member.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(replaced(archive.extractfile(member).read(), here))


def restore_store():
    """The archive holds the database as SQL, in which paths can be replaced."""
    with closing(sqlite3.connect("outputs/mlflow.db")) as database:
        database.executescript(Path("mlflow.sql").read_text())
    return f"sqlite:///{Path.cwd()}/outputs/mlflow.db"


def store_contents(client):
    """Everything about every run, deleted ones included, by its id."""
    from mlflow.entities import ViewType

    def history(run_id, key):
        return sorted([point.step, point.value] for point in client.get_metric_history(run_id, key))

    def files(run_id, folder=None):
        for item in client.list_artifacts(run_id, folder):
            yield from files(run_id, item.path) if item.is_dir else [item.path]

    experiments = {each.experiment_id: each.name for each in client.search_experiments()}
    return {
        run.info.run_id: {
            "experiment": experiments[run.info.experiment_id],
            "name": run.info.run_name,
            "status": run.info.status,
            "lifecycle": run.info.lifecycle_stage,
            "params": run.data.params,
            "tags": run.data.tags,
            "metrics": {key: history(run.info.run_id, key) for key in run.data.metrics},
            "artifacts": sorted(files(run.info.run_id)),
        }
        for run in client.search_runs(list(experiments), run_view_type=ViewType.ALL)
    }
