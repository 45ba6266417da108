"""The example workflow's own steps, on a project whose head is faster or slower than its base."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, write_script

WORKFLOW = yaml.safe_load((ROOT / "examples" / "ci" / "benchmark.yml").read_text())
# What GitHub runs for `shell: bash`.
BASH = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]


@pytest.mark.parametrize(
    ("head_s", "status", "verdict"), [(0.01, 0, "faster"), (0.12, 3, "slower")]
)
def test_the_gate_follows_the_verdict_and_writes_the_summary(head_s, status, verdict):
    for side, seconds in (("base", 0.04), ("head", head_s)):
        write_script(f"{side}/bench.sh", f"sleep {seconds}")
        Path(side, "Makefile").write_text("all:\n\tmkdir build && cp bench.sh build/bench\n")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | WORKFLOW["env"] | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    steps = {step.get("name"): step.get("run") for step in WORKFLOW["jobs"]["compare"]["steps"]}
    assert WORKFLOW["defaults"]["run"]["shell"] == "bash"
    subprocess.run([*BASH, steps["Build both"]], env=env, check=True)
    assert subprocess.run([*BASH, steps["Compare"]], env=env).returncode == status
    [row] = [line for line in Path("summary.md").read_text().splitlines() if "| head |" in line]
    assert f"| {verdict} |" in row
    assert Path("comparison/report.html").is_file()
