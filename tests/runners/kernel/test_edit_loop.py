"""The script that keeps or discards an edit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runners.kernel.support import steady_clock
from tests.support import ROOT, need_program, read_json, write_script

EXAMPLE = ROOT / "examples" / "own_kernel"


def keep_if_faster(programs, *arguments):
    need_program("jq")
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    argv = ["./keep_if_faster.sh", *arguments]
    return subprocess.run(argv, cwd="mine", env=environment, capture_output=True, text=True)


def test_the_page_shows_the_files_whole_for_those_who_have_no_checkout():
    page = (ROOT / "docs" / "jobs" / "faster-kernel.md").read_text()
    for name in ("before.cl", "keep_if_faster.sh"):
        assert (EXAMPLE / name).read_text() in page


@pytest.mark.parametrize(
    ("result", "status", "said", "survivors"),
    [
        ('{"overall": [{"verdict": "faster"}]}', 0, "kept\n", "after after"),
        ('{"overall": [{"verdict": "faster"}]}', 3, "discarded\n", "before before"),
        ('{"overall": [{"verdict": "undecided"}]}', 0, "discarded\n", "before before"),
        ('{"overall": []}', 4, "", "before after"),
        ("unreadable", 0, "", "before after"),
    ],
)
def test_only_an_answer_changes_the_files(result, status, said, survivors):
    shutil.copytree(EXAMPLE, "mine")
    Path("mine/outputs/a").mkdir(parents=True)
    Path("mine/outputs/a/result.json").write_text(result)
    files = [Path(f"mine/{name}.cl") for name in ("before", "after")]
    for file in files:
        file.write_text(file.stem)
    sweep = write_script("bin/orchestrator", f"exit {status}")
    done = keep_if_faster(Path(sweep).parent, "a")
    assert (done.stdout, done.returncode == 0) == (said, bool(said))
    assert " ".join(file.read_text() for file in files) == survivors


def test_an_edit_that_is_wrong_on_one_case_is_discarded_and_not_lost():
    shutil.copytree(EXAMPLE, "mine")
    before, after = Path("mine/before.cl"), Path("mine/after.cl")
    best = before.read_text()
    after.write_text(
        best.replace("i < columns; i++) squares", "i < columns / 16 * 16; i++) squares")
    )
    quick = "grid.rows=4", "cache=warm", "plan.max_blocks=1", "tracking.enabled=false"
    with steady_clock():
        done = keep_if_faster(Path(sys.executable).parent, "edit-1", "plan.budget_s=600", *quick)
    assert done.stdout == "discarded\n", done.stderr
    assert before.read_text() == after.read_text() == best
    rows = read_json("mine/outputs/edit-1/result.json")["measurements"]
    assert [row["status"] for row in rows if row["arm"] == "after"] == ["wrong_result", "ok"]
    [kept] = Path("mine/outputs/edit-1/sources").glob("after-*")
    assert "columns / 16 * 16" in kept.read_text()
