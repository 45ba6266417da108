"""A user's files in a folder, and a sweep of them."""

import os
import sys
import textwrap
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from orchestrator.cli.main import main
from tests.support import read_json, write_sweep

SHORT = {"max_blocks": 2, "rounds": 2, "warmup": 1, "samples": 2, "min_time_s": 0, "launches": 1}


@contextmanager
def steady_clock():
    """For the workers that start meanwhile."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("steady_clock")), os.pathsep)
        yield


def call_in(folder, *arguments):
    """The command line, in this process, and with workers on a steady clock."""
    out, err = StringIO(), StringIO()
    with steady_clock(), chdir(folder), redirect_stdout(out), redirect_stderr(err):
        path = list(sys.path)  # a workload's folder joins it
        status = main(list(map(str, arguments)))
        sys.path[:] = path
    return CompletedProcess(arguments, status, out.getvalue(), err.getvalue())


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
    done = call_in(folder, *write_project(folder, *arguments, **options))
    assert done.returncode == 0, done.stderr
    return read_json(Path(folder, "run", "result.json"))


def rows_of(result, metric="seconds"):
    rows = result["measurements"]
    return {row["arm"]: row for row in rows if row["metric"] == metric and row["stage"] is None}


def notes_on(result, kind):
    return " ".join(note["text"] for note in result["notes"] if note["kind"] == kind)
