"""A user's files in a folder, and a sweep of them."""

import textwrap
from pathlib import Path

from tests.support import read_json, run_cli, write_sweep

SHORT = {"max_blocks": 2, "rounds": 2, "warmup": 1, "samples": 2, "min_time_s": 0, "launches": 1}


def write_project(folder, files, backends, plan=None, **config):
    """Returns the arguments that run it into `folder`/run."""
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(textwrap.dedent(text))
    backends = {
        name: {"runner": "python" if "function" in own else "opencl", **own}
        for name, own in backends.items()
    }
    config = {"cache": "warm", "plan": SHORT | (plan or {}), "backends": backends} | config
    return [*write_sweep(folder=folder, **config), f"hydra.run.dir={folder}/run"]


def run_project(folder, *arguments, **options):
    """Returns result.json."""
    done = run_cli(*write_project(folder, *arguments, **options), cwd=folder)
    assert done.returncode == 0, done.stderr
    return read_json(Path(folder, "run", "result.json"))


def rows_of(result, metric="seconds"):
    rows = result["measurements"]
    return {row["arm"]: row for row in rows if row["metric"] == metric and row["stage"] is None}


def notes_on(result, kind):
    return " ".join(note["text"] for note in result["notes"] if note["kind"] == kind)
