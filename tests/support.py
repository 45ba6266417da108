"""Ways to drive the product from tests."""

import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from orchestrator.analysis.stored import read_stored
from orchestrator.analysis.tally import Tally
from orchestrator.cli.main import main
from orchestrator.engine.loop import Loop
from orchestrator.journal.manifest import describe_run, write_start
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.redaction import Redactor
from orchestrator.runners.interface import Identity
from orchestrator.runners.outcome import Outcome
from orchestrator.spec.arms import Arm
from orchestrator.spec.backends.base import Backend
from orchestrator.spec.cases import Case
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import Sweep
from orchestrator.spec.validation import validate

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
ORCHESTRATOR = [sys.executable, "-m", "orchestrator"]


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
    raw = yaml.safe_load((ROOT / "conf" / "config.yaml").read_text())
    del raw["defaults"], raw["hydra"]
    return raw | changes | {"plan": raw["plan"] | changes.get("plan", {})}


def scripted_sweep(arms=("a", "b"), cases=({"size": 1},), seed=1, **config):
    cases = tuple(Case(params=params, model=params.get("model")) for params in cases)
    return Sweep(
        config=validate(Config, default_config(seed=seed, **config)),
        origin=Origin(launch_dir=Path.cwd()),
        seed=seed,
        cases=cases,
        all_cases=cases,
        arms=tuple(Arm(name, {}, Backend(runner="scripted")) for name in arms),
        baseline=arms[0],
    )


class ScriptedRunner:
    """Plays back `script(case, arm)`: a time, a list of samples, or an Outcome."""

    def __init__(self, script):
        self._script = script

    def run(self, case, arm):
        outcome = self._script(case.params, arm.name)
        if isinstance(outcome, Outcome):
            return outcome
        return replace(Outcome(), samples=outcome if isinstance(outcome, list) else [outcome])


class Unobserved:
    def before_job(self, case, slot): ...

    def after_block(self, case): ...


def scripted_run(script, path="run", **sweep):
    """A real run directory, from the real loop, on scripted timings. Returns its Source."""
    sweep = scripted_sweep(**sweep)
    directory = RunDirectory(Path(path).resolve())
    names = [arm.name for arm in sweep.arms]
    identities, system = dict.fromkeys(names, Identity()), {"host": platform.node()}
    tally = Tally(describe_run(sweep, identities, {}, system, ["orchestrator"], Redactor()))
    write_start(directory, tally.manifest, identities)
    runners = dict.fromkeys(names, ScriptedRunner(script))
    with directory.open_journal() as journal:
        Loop(sweep, tally, runners, journal.append, Unobserved()).run()
    return read_stored(directory.path)
