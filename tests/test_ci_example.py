"""The example workflow's own steps, on a pull request that is slower than its base."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from tests.git_support import Repo, reporting
from tests.support import ROOT, write_script

WORKFLOW = yaml.safe_load((ROOT / "examples" / "ci" / "benchmark.yml").read_text())
STEPS = [step for job in WORKFLOW["jobs"].values() for step in job["steps"]]
SCRIPTS = {step["name"]: step["run"] for step in STEPS if "run" in step}
# What GitHub runs for `shell: bash`.
BASH = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]


def test_a_slower_change_fails_the_gate_and_the_table_is_posted(tmp_path):
    repo, branch = Repo("project"), "a$(touch${IFS}injected)"
    makefile = "all:\n\tmkdir build && cp bench.sh build/bench\n"
    repo.commit({"bench.sh": reporting(2), "Makefile": makefile})
    repo.git("checkout", "-q", "-b", branch)
    repo.commit({"bench.sh": reporting(3)}, "`touch injected`")
    repo.git("checkout", "-q", "--detach", "main")
    repo.git("merge", "-q", "--no-ff", "--no-edit", branch)

    write_script("bin/gh", f'echo "$@" > {tmp_path}/asked; cp "$5" {tmp_path}/posted')
    own = {
        "PATH": f"{tmp_path}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "NUMBER": "7",
        "CI": "true",
    }
    options = {"cwd": repo.path, "env": os.environ | WORKFLOW["env"] | own}
    self_timed = SCRIPTS["Compare"].replace("--gate", "--gate --timing reported")
    assert subprocess.run([*BASH, self_timed], **options).returncode == 3
    subprocess.run([*BASH, SCRIPTS["Post"]], check=True, **options)
    for page in ("summary", "posted"):
        [row] = [line for line in Path(page).read_text().splitlines() if "| change |" in line]
        assert "| slower |" in row
    assert Path("asked").read_text().startswith("pr comment 7 ")
    assert list(tmp_path.rglob("injected")) == []


def test_no_script_holds_an_expression_and_the_job_that_can_write_checks_nothing_out():
    assert WORKFLOW["defaults"]["run"]["shell"] == "bash"
    assert [name for name, script in SCRIPTS.items() if "${{" in script] == []
    [writer] = [job for job in WORKFLOW["jobs"].values() if "write" in job["permissions"].values()]
    assert [step for step in writer["steps"] if "checkout" in step.get("uses", "")] == []
