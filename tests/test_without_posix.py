"""Reading results needs nothing that Windows lacks."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, call_cli, write_sweep

# Libraries choose by the platform's name, so they are loaded before anything is hidden.
CHILD = """
import os, signal, sys
import asyncio, multiprocessing, subprocess, matplotlib.figure, pandas, psutil, scipy.special

for name in ("fcntl", "resource", "pwd", "grp", "termios", "tty", "pty"):
    sys.modules[name] = None
windows_has = "SIGABRT SIGFPE SIGILL SIGINT SIGSEGV SIGTERM SIG_DFL SIG_IGN".split()
for name in dir(signal):
    if name.startswith(("SIG", "ITIMER", "setitimer", "alarm")) and name not in windows_has:
        delattr(signal, name)
for name in "fork getuid getloadavg killpg pread sched_getaffinity setsid sysconf uname".split():
    delattr(os, name)

import orchestrator
from orchestrator.cli.main import main

for line in sys.argv[1:]:
    assert main(line.split()) == 0, line
assert "out_of_memory" in set(orchestrator.load_result("runs", "m__cpu.log")["status"])
"""


def test_results_are_read_without_posix(capsys):
    shutil.copytree(ROOT / "tests/data/format-1", "runs")
    Path("m__cpu.log").write_text("ggml_cuda_init: found 1 ROCm devices\nFAILED (exit 137)\n")
    arm = {"runner": "command", "argv": "true"}
    sweep = write_sweep(backends={"a": arm, "b": arm}, plan={"max_blocks": 2, "min_time_s": 0})
    call_cli(capsys, "-m", *sweep, "seed=1,2", "hydra.sweep.dir=outputs/all")
    Path("outputs/all/1/jobs.jsonl").write_text("")  # so that it is asked whether it still runs
    lines = [f"report runs outputs m__cpu.log --format {each}" for each in ("table", "html")]
    lines += ["compare", "compare runs/gemv runs/gemv --gate", "export outputs/all/0 ."]
    lines += ["abba a1.json b1.json b2.json a2.json"]
    done = subprocess.run([sys.executable, "-c", CHILD, *lines], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
