"""Real llama-bench builds, and wrappers around them that inject faults."""

import os
from pathlib import Path

import pytest

from tests.support import call_cli, write_script, write_sweep

QUICK = {"order": "random", "max_blocks": 1, "samples": 2, "min_time_s": 0, "timeout_s": 60}
TESTS = {"pp": {"n_prompt": 8}, "tg": {"n_gen": 4}}


def build(number):
    """.ci/run installs conda-forge's builds as $LLAMA_BUILDS/NUMBER."""
    path = Path(os.environ.get("LLAMA_BUILDS", "/nonexistent"), str(number), "bin", "llama-bench")
    if not path.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"llama.cpp {number} is not installed; see docs/development.md")
    return str(path)


def backend(binary=None, **settings):
    return {"runner": "llama_bench", "binary": binary or build(9222), "threads": 1, **settings}


def faulty(name, fault):
    """Answers --help as a real build does, and then runs `fault`, in which $REAL is that build."""
    script = f'REAL={build(9222)}\n[ "$1" = --help ] && exec $REAL --help\n{fault}'
    return write_script(f"bin/{name}", script)


def run_llama(capsys, backends, *overrides, shapes=None, plan=None, **config):
    if "models" not in config:
        config["defaults"] = [{"override /models": ["tiny"]}]
    shapes = shapes or {"pp": TESTS["pp"]}
    sweep = write_sweep(backends=backends, shapes=shapes, plan=QUICK | (plan or {}), **config)
    return call_cli(capsys, *sweep, "hydra.run.dir=run", *overrides)
