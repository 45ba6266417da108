"""The script that keeps or discards an edit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, need_program, read_json


def test_an_edit_that_is_wrong_on_one_case_is_discarded_and_not_lost():
    need_program("jq")
    shutil.copytree(ROOT / "examples" / "own_kernel", "mine")
    before, after = Path("mine/before.cl"), Path("mine/after.cl")
    best = before.read_text()
    after.write_text(
        best.replace("i < columns; i++) squares", "i < columns / 16 * 16; i++) squares")
    )
    quick = "grid.rows=4", "cache=warm", "plan.max_blocks=1", "tracking.enabled=false"
    done = subprocess.run(
        ["./keep_if_faster.sh", "edit-1", *quick],
        cwd="mine",
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "discarded\n", done.stderr
    assert before.read_text() == after.read_text() == best
    rows = read_json("mine/outputs/edit-1/result.json")["measurements"]
    assert [row["status"] for row in rows if row["arm"] == "after"] == ["wrong_result", "ok"]
    [kept] = Path("mine/outputs/edit-1/sources").glob("after-*")
    assert "columns / 16 * 16" in kept.read_text()
