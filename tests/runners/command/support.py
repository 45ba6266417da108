"""Commands to time, and an `ab` that times each as little as it can."""

import json
import shlex
import sys

from tests.support import call_cli, read_json

ONCE = ["plan.max_blocks=1", "plan.min_time_s=0", "plan.warmup=0", "plan.samples=1"]
HERE = ["tracking.enabled=false", "hydra.run.dir=run"]
LONGEST_LEFTOVERS = "orchestrator.runners.command.job._LONGEST_LEFTOVERS_S"


def ab(capsys, *arguments):
    return call_cli(capsys, "ab", *ONCE, *HERE, *arguments)


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


def holding(mebibytes):
    return f"dd if=/dev/zero of=/dev/null bs={mebibytes}M count=1"


def reporting(report):
    return shlex.join(["echo", json.dumps(report)])


def note_kinds():
    return {note["kind"] for note in read_json("run/result.json")["notes"]}
