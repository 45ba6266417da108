"""The Python interface."""

import math
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import orchestrator
from orchestrator import SweepError, UsageError, load_result, run_sweep
from tests.support import ROOT, line_count, processes_with, scripted_run, wait_until, write_sweep

STORED = ROOT / "tests" / "data" / "format-1"


def test_the_public_names_are_documented():
    pages = "".join((ROOT / "docs" / p).read_text() for p in ("python.md", "your-own-kernel.md"))
    assert [name for name in orchestrator.__all__ if name not in pages] == []


def test_the_examples_in_the_docs_run():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(block, names)
    assert list(names["table"][["arm", "baseline"]].iloc[1]) == ["B", "A"]
    assert names["samples"]["samples"].min() >= 0.02


def test_a_sweep_runs_from_a_thread_into_any_directory():
    backends = {"a": {"runner": "command", "argv": ["echo", "{word}"]}}
    words = write_sweep(grid={"word": ["=1+1", "x"]}, backends=backends)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(run_sweep, *words, "plan.max_blocks=1", "hydra.run.dir='a b'").result()
    assert run == Path("a b").resolve()
    assert list(load_result(run)["word"]) == ["=1+1", "x"]


@pytest.mark.parametrize(
    ("words", "kind", "message"),
    [
        (["+sweep=gemv", "plan.budgets=1"], UsageError, "^plan.budgets: unknown key.*budget_s"),
        (["ab", "true", "dry_run=true"], UsageError, "measured nothing"),
        (["ab", "true", "--bogus"], UsageError, "^unrecognized arguments: --bogus$"),
    ],
)
def test_a_sweep_that_gives_no_result_raises(words, kind, message):
    with pytest.raises(kind, match=message):
        run_sweep(*words)


def test_a_failed_gate_raises_with_the_finished_run():
    with pytest.raises(SweepError, match="Gate failed") as raised:
        run_sweep("ab", "true", "false", "--gate", "tracking.enabled=false")
    assert raised.value.status == 3
    table = load_result(raised.value.directory)
    assert list(table["status"]) == ["ok", "runtime_error"]
    assert table["speedup_low"].isna().all()


def test_the_directory_is_exact_whatever_its_name_holds():
    words = ["plan.max_blocks=1", "tracking.enabled=false", "hydra.run.dir=a\nerror: b"]
    assert run_sweep("ab", "true", *words) == Path("a\nerror: b").resolve()


def test_an_interrupt_stops_the_sweep_resumably():
    words = [
        "ab",
        "sleep 0.0123",
        "plan.min_blocks=300",
        "plan.budget_s=null",
        "hydra.run.dir=interrupted-call",
    ]
    code = (
        "import orchestrator, signal, sys\n"
        # Tests that a shell started in the background inherit an ignored SIGINT.
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "orchestrator.run_sweep(*sys.argv[1:])"
    )
    words += ["--prepare=touch switched", "--cleanup=sh -c 'sleep 0.1; rm -f switched'"]
    command = [sys.executable, "-c", code, *words]
    caller = subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True)
    wait_until(lambda: line_count("interrupted-call/jobs.jsonl") > 2)
    os.killpg(caller.pid, signal.SIGINT)  # as a terminal does
    assert b"orchestrator resume" in caller.communicate()[1]
    assert processes_with("interrupted-call") == []
    assert not Path("switched").exists()
    with pytest.warns(UserWarning, match="is not finished"):
        load_result("interrupted-call")


def test_a_row_holds_its_case_its_value_and_its_comparison():
    scripted_run(lambda case, arm: case["size"] * {"a": 2.0, "b": 1.0}[arm], cases=[{"size": 3}])
    baseline, arm = load_result("run").to_dict("records")
    assert (baseline["size"], baseline["value"]) == (3, pytest.approx(6))
    assert math.isnan(baseline["speedup"])
    assert (arm["arm"], arm["speedup"], arm["verdict"]) == ("b", pytest.approx(2), "faster")


def test_several_paths_make_one_table_and_a_missing_one_raises():
    table = load_result(STORED / "gemv", STORED / "llama")
    assert set(table["metric"]) == {"seconds", "tokens_per_sec"}
    with pytest.raises(UsageError, match="nowhere does not exist"):
        load_result("nowhere")
