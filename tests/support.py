"""Ways to drive the product from tests."""

import json
import os
import platform
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import yaml

from orchestrator.analysis.stored import read_stored
from orchestrator.analysis.tally import Tally
from orchestrator.cli import plain_config
from orchestrator.cli.main import main
from orchestrator.engine.loop import Loop
from orchestrator.engine.meter import Meter
from orchestrator.journal.manifest import describe_run, write_start
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.runners.interface import Identity, Runner
from orchestrator.runners.outcome import Outcome
from orchestrator.spec.arms import Arm
from orchestrator.spec.backend import Backend
from orchestrator.spec.cases import Case
from orchestrator.spec.config import Config
from orchestrator.spec.metrics import PEAK_MEMORY, SECONDS
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import Sweep
from orchestrator.spec.validation import validate
from tests.processes import own_command_lines

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
ORCHESTRATOR = [sys.executable, "-m", "orchestrator"]
_TICK_S = 2**-12


def need_program(name):
    """The program's path. Without it a test skips, but fails in CI, which installs them all."""
    path = shutil.which(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def run_cli(*arguments, **options):
    """In a process of its own, as a user runs it."""
    command = [*ORCHESTRATOR, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def call_cli(capsys, *arguments):
    """In this process, which is quicker: the status, stdout and stderr."""
    status = main(list(map(str, arguments)))
    return status, *capsys.readouterr()


def read_json(path):
    return json.loads(Path(path).read_text())


def read_journal(run_dir):
    return [json.loads(line) for line in Path(run_dir, "jobs.jsonl").read_text().splitlines()]


def default_config(**changes):
    raw = plain_config.default_config()
    return raw | changes | {"plan": raw["plan"] | changes.get("plan", {})}


class ScriptedBackend(Backend):
    METRICS = (SECONDS, PEAK_MEMORY)


def scripted_sweep(arms=("a", "b"), cases=({"size": 1},), seed=1, **config):
    """An arm is a name, or a backend's name and what it varies."""
    arms = ((arm, {}) if isinstance(arm, str) else arm for arm in arms)
    arms = tuple(Arm(*arm, ScriptedBackend(runner="scripted")) for arm in arms)
    cases = tuple(Case(params=params, model=params.get("model")) for params in cases)
    config["plan"] = {"rounds": 1} | config.get("plan", {})
    return Sweep(
        config=validate(Config, default_config(seed=seed, **config)),
        origin=Origin(launch_dir=Path.cwd()),
        seed=seed,
        cases=cases,
        all_cases=cases,
        arms=arms,
        baseline=arms[0].name,
    )


class ScriptedRunner(Runner):
    """Plays back `script(case, arm)`: a time, a list of samples, or an Outcome."""

    def __init__(self, script):
        self._script = script

    def visit(self, case, arm):
        outcome = self._script(case.params, arm.name)
        if isinstance(outcome, Outcome):
            return outcome
        return replace(Outcome(), samples=outcome if isinstance(outcome, list) else [outcome])


class Unobserved:
    def before_job(self, case, slot): ...

    def after_block(self, case): ...


def scripted_run(script, path="run", clock=None, **sweep):
    """A real run directory, from the real loop, on scripted timings. Returns its Source.

    In place of a script there may be runners, by arm. A directory that exists is resumed.
    The budget, the rounds and a search go by `clock`, which by default ticks when it is read.
    """
    meter = Meter(clock or count(0, _TICK_S).__next__)
    sweep = scripted_sweep(**sweep)
    directory = RunDirectory(Path(path).resolve())
    names = [arm.name for arm in sweep.arms]
    identities, system = dict.fromkeys(names, Identity()), {"host": platform.node()}
    tally = Tally(describe_run(sweep, identities, {}, system, ["orchestrator"]))
    if directory.manifest_file.exists():
        tally = Tally(directory.read_manifest(), directory.read_jobs())
    write_start(directory, tally.manifest, identities)
    runners = script if isinstance(script, dict) else dict.fromkeys(names, ScriptedRunner(script))
    with directory.open_journal() as journal:
        Loop(sweep, tally, runners, journal.append, Unobserved(), meter=meter).run()
    return read_stored(directory.path)


def write_sweep(name="mine", folder="conf", **config):
    """A user's sweep file. Returns the arguments that run it."""
    path = Path(folder, "sweep", f"{name}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    config = {"tracking": {"enabled": False}} | config
    path.write_text("# @package _global_\n" + yaml.safe_dump(config, sort_keys=False))
    return ["-cd", str(Path(folder).resolve()), f"+sweep={name}"]


def write_script(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    Path(path).chmod(0o755)
    return str(Path(path).resolve())


def start_cli(*arguments, **options):
    command = [*ORCHESTRATOR, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes | options)


def wait_until(condition, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.005)


def line_count(path):
    return Path(path).read_bytes().count(b"\n") if Path(path).exists() else 0


def processes_with(word):
    """Those of this test that have it in their command line, as a program's parents may too."""
    return [process for process, line in own_command_lines().items() if word in line]


def processes_running(command):
    """Those of this test with just this command line: the way to wait for a program to start."""
    return [process for process, line in own_command_lines().items() if line == command]


def by_arm(run_dir):
    """The measurements of a sweep with one case."""
    rows = read_stored(Path(run_dir)).result.measurements
    return {row.arm: row for row in rows if row.stage is None}
