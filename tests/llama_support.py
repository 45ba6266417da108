"""Real llama-bench builds, and wrappers around them that inject faults."""

import os
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from orchestrator.cli.plain_config import shipped_group
from orchestrator.reports.formats import REPORT_FILES
from orchestrator.runners.llama.build import hash_build
from orchestrator.runners.llama.models import Synthetic
from orchestrator.runners.llama.synthetic import write_once
from tests.support import call_cli, write_script, write_sweep

QUICK = {"order": "random", "max_blocks": 1, "samples": 2, "min_time_s": 0, "timeout_s": 60}
TESTS = {"pp": {"n_prompt": 8}, "tg": {"n_gen": 4}}
_HASHED = {}


def build(number):
    """.ci/run installs conda-forge's builds as $LLAMA_BUILDS/NUMBER."""
    path = Path(os.environ.get("LLAMA_BUILDS", "/nonexistent"), str(number), "bin", "llama-bench")
    if not path.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"llama.cpp {number} is not installed; see docs/development.md")
    return str(path)


def backend(binary=None, **settings):
    return {"runner": "llama_bench", "binary": binary or build(9222), "threads": 1, **settings}


def tiny_model():
    return write_once(Synthetic(**shipped_group("models")["tiny"]["synthetic"]))


def faulty(name, fault):
    """Answers --help as a real build does, and then runs `fault`, in which $REAL is that build."""
    script = f'REAL={build(9222)}\n[ "$1" = --help ] && exec $REAL --help\n{fault}'
    return write_script(f"bin/{name}", script)


def with_fixed_times(name, nanoseconds):
    """A real build whose repetitions are said to take so long, by the length of the prompt."""
    edits = (
        f"""-e '/"n_prompt": {length},/s/"samples_ns": [^]]*]/"samples_ns": [{ns}, {ns}]/'"""
        for length, ns in nanoseconds.items()
    )
    return faulty(name, f'$REAL "$@" | sed {" ".join(edits)}')


def _hash_once(place, program):
    """Of the installed builds, which never change. One of their libraries has 58 MB."""
    if place.backend.wrapper or not program.startswith(
        os.environ.get("LLAMA_BUILDS", "/nonexistent")
    ):
        return hash_build(place, program)
    if program not in _HASHED:
        _HASHED[program] = hash_build(place, program)
    return _HASHED[program]


@contextmanager
def hashing_once():
    with ExitStack() as stack:
        for module in ("llama.build", "llama.quality", "server.llama_host"):
            stack.enter_context(patch(f"orchestrator.runners.{module}.hash_build", _hash_once))
        yield


def call_cheaply(capsys, *arguments, reports=False):
    """Without `reports`, only result.json is written."""
    files = dict(REPORT_FILES) if reports else {"result.json": "json"}
    with hashing_once(), patch.dict(REPORT_FILES, files, clear=True):
        return call_cli(capsys, *arguments)


def run_llama(capsys, backends, *overrides, shapes=None, plan=None, reports=False, **config):
    if "models" not in config:
        config["defaults"] = [{"override /models": ["tiny"]}]
    config = {"seed": 1, "shapes": shapes or {"pp": TESTS["pp"]}} | config
    sweep = write_sweep(backends=backends, plan=QUICK | (plan or {}), **config)
    return call_cheaply(capsys, *sweep, "hydra.run.dir=run", *overrides, reports=reports)
