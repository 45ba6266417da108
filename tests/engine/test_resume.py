"""Whatever stops a sweep, no finished job is lost and none is run twice."""

import json
import platform
import resource
import signal
import time
from collections import Counter
from itertools import count
from pathlib import Path

import pytest

from orchestrator.analysis.stored import read_stored
from orchestrator.engine import loop
from orchestrator.engine.meter import Meter
from tests.mlflow_support import assert_store_matches
from tests.processes import own_processes
from tests.support import (
    ROOT,
    by_arm,
    call_cli,
    line_count,
    processes_running,
    processes_with,
    read_journal,
    read_json,
    run_cli,
    scripted_run,
    start_cli,
    wait_until,
    write_script,
    write_sweep,
)

JOURNAL = Path("run/jobs.jsonl")
HERE = "hydra.run.dir=run"


def sweep_of(scripts, blocks=3, sizes=(1,), plan=None, **config):
    """Each arm is a script, run in conf/ with the case's size as its argument."""
    backends = {
        name: {"runner": "command", "argv": [write_script(f"conf/{name}", text), "{size}"]}
        for name, text in scripts.items()
    }
    fixed = {"min_blocks": blocks, "max_blocks": blocks, "warmup": 0, "samples": 1, "min_time_s": 0}
    grid = {"size": list(sizes)}
    return [
        *write_sweep(backends=backends, grid=grid, plan=fixed | (plan or {}), seed=5, **config),
        HERE,
    ]


def cut_journal(lines, tail=b""):
    """As if the sweep had been killed there."""
    kept = JOURNAL.read_bytes().splitlines(keepends=True)[:lines]
    JOURNAL.write_bytes(b"".join(kept) + tail)
    for name in ("result.json", "report.md", "report.html"):
        Path("run", name).unlink(missing_ok=True)


def complete_blocks(jobs):
    """The order of the arms in each attempt that reached its end, by case and block."""
    attempts = {}
    for job in jobs:
        attempts.setdefault((job["case"]["size"], job["block"], job["attempt"]), []).append(job)
    return [
        (size, block, "".join(job["arm"] for job in attempt))
        for (size, block, _), attempt in attempts.items()
        if attempt[-1].get("closes_block")
    ]


def test_a_stop_after_any_job_leaves_every_block_complete_exactly_once():
    sweep = {"cases": [{"size": 1}, {"size": 2}], "plan": {"min_blocks": 3, "max_blocks": 3}}
    whole = scripted_run(lambda _, arm: 1.0 + (arm == "b"), **sweep).result.comparisons
    journal, blocks = JOURNAL.read_bytes(), complete_blocks(read_journal("run"))
    for lines in range(line_count(JOURNAL)):
        JOURNAL.write_bytes(journal)
        cut_journal(lines)
        resumed = scripted_run(lambda _, arm: 1.0 + (arm == "b"), **sweep)
        assert sorted(complete_blocks(read_journal("run"))) == sorted(blocks)
        assert line_count(JOURNAL) == 24 + lines % 4
        assert resumed.result.comparisons == whole


@pytest.mark.usefixtures("mlflow_here")
def test_kills_leave_every_block_complete_exactly_once(capsys):
    # However late a kill comes, the sweep has not got beyond `limit` of its 40 jobs.
    hold = "[ $(wc -l <../run/jobs.jsonl) -ge $(cat limit) ] && sleep 630.5; true"
    sweep = sweep_of({"a": hold, "b": hold}, blocks=5, sizes=(1, 2), tracking={"enabled": True})
    # The first falls inside a block, and the third somewhere in the start-up.
    for kill, (goal, limit) in enumerate([(6, 6), (11, 15), (0, 20), (23, 30), (33, 38)]):
        before = JOURNAL.read_bytes() if kill else b""
        Path("conf/limit").write_text(str(limit))
        process = start_cli(*(("resume", "run") if kill else sweep))
        wait_until(lambda goal=goal: line_count(JOURNAL) >= goal)
        time.sleep(0 if goal else 0.5)
        process.kill()
        process.communicate()
        assert JOURNAL.read_bytes().startswith(before)
        assert not read_stored(Path("run")).is_finished
        if kill == 1:
            assert call_cli(capsys, "sync", "run")[0] == 0
    Path("conf/limit").write_text("1000")
    assert call_cli(capsys, "resume", "run")[0] == 0

    jobs = read_journal("run")
    assert max(job["attempt"] for job in jobs) > 0
    call_cli(capsys, *sweep, "hydra.run.dir=undisturbed", "tracking.enabled=false")
    assert sorted(complete_blocks(jobs)) == sorted(complete_blocks(read_journal("undisturbed")))
    assert [row["blocks"] for row in read_json("run/result.json")["comparisons"]] == [5, 5]
    assert_store_matches("run", f"sqlite:///{Path.cwd()}/outputs/mlflow.db")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_prints_the_results_so_far_and_the_way_on(number, status):
    scripts = {"a": "true", "b": "echo >>count; [ $(wc -l <count) = 5 ] && sleep 631.5; true"}
    process = start_cli(*sweep_of(scripts))
    wait_until(lambda: processes_running("sleep 631.5"))
    process.send_signal(number)
    out, err = process.communicate()
    assert process.returncode == status
    assert "baseline" in out
    assert f"orchestrator resume {Path('run').resolve()}" in err
    assert processes_with("sleep 631.5") == []
    [row] = read_stored(Path("run")).result.comparisons
    assert (row.blocks, row.stop_reason) == (2, "interrupted")


def test_a_job_that_outlasts_its_timeout_during_ctrl_z_is_run_again():
    scripts = {"a": "true", "b": "[ -e paused ] || sleep 635.5; true"}
    process = start_cli(*sweep_of(scripts, blocks=2, plan={"timeout_s": 6, "retries": 0}))
    wait_until(lambda: processes_running("sleep 635.5"))
    process.send_signal(signal.SIGSTOP)
    Path("conf/paused").touch()
    wait_until(lambda: not processes_running("sleep 635.5"))
    process.send_signal(signal.SIGCONT)
    process.communicate()
    assert process.returncode == 0
    assert [job["status"] for job in read_journal("run")] == 8 * ["ok"]


def test_no_child_outlives_kill_9():
    process = start_cli(*sweep_of({"a": "trap '' TERM; setsid -f sleep 632.5; sleep 632.5"}))
    wait_until(lambda: len(processes_running("sleep 632.5")) == 2)
    process.kill()
    process.communicate()
    wait_until(lambda: not own_processes())


@pytest.mark.parametrize("tail", [b"", b'{"case": {"si', b"\0" * 50 + b"\n"])
def test_a_broken_block_is_redone_whole_and_its_jobs_stay(capsys, tail):
    call_cli(capsys, *sweep_of({"a": "true", "b": "true"}))
    whole = read_journal("run")
    cut_journal(6, tail)
    assert call_cli(capsys, "report", "run")[0] == 0
    assert call_cli(capsys, "resume", "run")[0] == 0
    jobs = read_journal("run")
    assert jobs[:6] == whole[:6]
    assert [(job["block"], job["attempt"]) for job in jobs[6:]] == [(1, 1)] * 4 + [(2, 0)] * 4
    assert complete_blocks(jobs) == complete_blocks(whole)
    assert by_arm("run")["a"].sample_count == 6


def test_damage_in_the_middle_of_a_journal_is_named_and_left_alone(capsys):
    call_cli(capsys, *sweep_of({"a": "true"}))
    damaged = JOURNAL.read_bytes().replace(b'"block":1', b'"block":x', 1)
    JOURNAL.write_bytes(damaged)
    status, _, err = call_cli(capsys, "resume", "run")
    assert (status, JOURNAL.read_bytes()) == (2, damaged)
    assert "line 3 is damaged" in err


def test_a_full_disk_stops_the_sweep_resumably(capsys):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = run_cli(*sweep_of({"a": "true", "b": "true"}, blocks=30), preexec_fn=limit_files)
    assert done.returncode == 4, done.stderr
    assert "the disk is full" in done.stderr
    assert "baseline" in done.stdout
    assert call_cli(capsys, "resume", "run")[0] == 0
    assert len(complete_blocks(read_journal("run"))) == 30


def test_a_finished_sweep_is_left_alone(capsys):
    call_cli(capsys, *sweep_of({"a": "true"}))
    files = {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")}
    status, _, err = call_cli(capsys, "resume", "run")
    assert (status, files) == (
        0,
        {path: path.stat().st_mtime_ns for path in Path("run").rglob("*")},
    )
    assert "nothing to resume" in err


def test_a_running_sweep_cannot_be_resumed_beside_itself(capsys):
    process = start_cli(*sweep_of({"a": "sleep 633.5"}))
    wait_until(lambda: processes_running("sleep 633.5"))
    status, _, err = call_cli(capsys, "resume", "run")
    process.terminate()
    process.communicate()
    assert status == 2
    assert "another process" in err


def test_a_changed_binary_is_refused(capsys):
    call_cli(capsys, *sweep_of({"a": "true", "b": "true"}))
    cut_journal(6)
    write_script("conf/b", "true # rebuilt")
    status, _, err = call_cli(capsys, "resume", "run")
    assert (status, line_count(JOURNAL)) == (2, 6)
    assert "b: the hash of its binary was" in err


def test_a_changed_kernel_is_refused_from_any_directory(capsys, monkeypatch):
    kernel = Path("mine.cl").resolve()
    kernel.write_text((ROOT / "kernels" / "gemv_simple.cl").read_text())
    small = ["shapes=ragged", "only=[63x33,mine]", "grid.symmetric=true", "cache=warm"]
    small += ["plan.max_blocks=3", "plan.rounds=1"]
    mine = "+backends.mine={runner:opencl,source:mine.cl}"
    call_cli(capsys, "+sweep=gemv", *small, mine, "tracking.enabled=false", HERE)
    cut_journal(3)
    kernel.write_text(kernel.read_text() + "// edited\n")
    monkeypatch.chdir("run")
    status, _, err = call_cli(capsys, "resume", ".")
    assert status == 2
    assert "mine: the hash of its source was" in err


def test_another_host_keeps_finished_cases_and_restarts_the_rest(capsys, monkeypatch):
    call_cli(capsys, *sweep_of({"a": "true", "b": "true"}, sizes=(1, 2)))
    first, second = dict.fromkeys(job["case"]["size"] for job in read_journal("run"))
    cut_journal(20)
    here = platform.node()
    monkeypatch.setattr(platform, "node", lambda: "elsewhere")
    assert call_cli(capsys, "resume", "run")[0] == 0
    later = Counter((job["case"]["size"], job["host"]) for job in read_journal("run")[20:])
    assert later == {(second, "elsewhere"): 12}
    rows = read_json("run/result.json")["measurements"]
    assert {(row["case"]["size"], row["host"], row["sample_count"]) for row in rows} == {
        (first, here, 6),
        (second, "elsewhere", 6),
    }


@pytest.mark.parametrize("order", ["abba", "sequential"])
def test_retry_failed_revives_an_arm_that_was_mended(capsys, order):
    call_cli(capsys, *sweep_of({"a": "true", "b": "false"}, plan={"order": order}))
    write_script("conf/b", "true")
    assert "--retry-failed" in call_cli(capsys, "resume", "run")[2]
    assert by_arm("run")["b"].status == "runtime_error"
    assert call_cli(capsys, "resume", "run", "--retry-failed")[0] == 0
    [row] = read_json("run/result.json")["comparisons"]
    assert (row["blocks"], by_arm("run")["b"].status) == (3, "ok")
    assert read_stored(Path("run")).is_finished


WORKS = "[ ! -e wedged ]"
WEDGES_ONCE = f"echo >>count; [ $(wc -l <count) = 3 ] && touch wedged; {WORKS}"


def test_a_wedged_device_stops_the_sweep_and_retires_nobody(capsys):
    status, _, err = call_cli(capsys, *sweep_of({"a": WORKS, "b": WEDGES_ONCE}, sizes=(1, 2)))
    assert status == 4
    assert "plan.recover" in err
    Path("conf/wedged").unlink()
    assert call_cli(capsys, "resume", "run")[0] == 0
    assert [row["blocks"] for row in read_json("run/result.json")["comparisons"]] == [3, 3]


@pytest.mark.parametrize(("recover", "status"), [("rm wedged", 0), ("true", 4)])
def test_the_recovery_command_brings_the_device_back(capsys, recover, status):
    sweep = sweep_of({"a": WORKS, "b": WEDGES_ONCE}, plan={"recover": recover})
    assert call_cli(capsys, *sweep)[0] == status
    assert by_arm("run")["b"].blocks == (3 if status == 0 else 1)


def test_an_arm_that_wedges_the_device_twice_is_retired_there(capsys):
    culprit = f"[ $1 = 2 ] && [ -e seen ] && touch wedged; [ $1 = 2 ] && touch seen; {WORKS}"
    plan = {"recover": "rm wedged; echo >>resets"}
    assert call_cli(capsys, *sweep_of({"a": WORKS, "b": culprit}, sizes=(1, 2), plan=plan))[0] == 0
    rows = read_json("run/result.json")["measurements"]
    assert [row["status"] for row in rows] == ["ok", "ok", "ok", "runtime_error"]
    assert line_count("conf/resets") == 2


def test_a_case_that_fails_on_every_arm_is_no_wedged_device(capsys):
    scripts = dict.fromkeys("abc", "[ $1 = 1 ]")
    assert call_cli(capsys, *sweep_of(scripts, sizes=range(1, 5)))[0] == 0
    rows = read_json("run/result.json")["measurements"]
    assert Counter(row["status"] for row in rows) == {"ok": 3, "runtime_error": 9}


def test_a_newer_format_is_refused_by_name(capsys):
    call_cli(capsys, *sweep_of({"a": "true"}))
    Path("run/manifest.json").write_text(json.dumps({"format": 99}))
    status, _, err = call_cli(capsys, "resume", "run")
    assert status == 2
    assert "Upgrade" in err


def test_a_binary_behind_another_program_is_watched_too(capsys):
    once = ["plan.max_blocks=2", "plan.min_time_s=0", "tracking.enabled=false", HERE]
    call_cli(capsys, "ab", f"env A=1 {write_script('bench', 'true')}", *once)
    cut_journal(2)
    write_script("bench", "true # rebuilt")
    assert call_cli(capsys, "resume", "run")[0] == 2


def test_a_broken_block_is_redone_even_if_it_outlasted_the_budget(capsys):
    call_cli(capsys, *sweep_of({"a": "true", "b": "true"}, plan={"budget_s": 1e-6}))
    cut_journal(3)
    assert call_cli(capsys, "resume", "run")[0] == 0
    assert by_arm("run")["b"].blocks == 1


def test_retry_failed_renews_a_budget_that_other_cases_spent(capsys, monkeypatch):
    monkeypatch.setattr(loop, "Meter", lambda: Meter(count(0, 0.02).__next__))
    script = "[ $1 = 1 ] || [ -e mended ]"
    call_cli(capsys, *sweep_of({"a": script}, blocks=100, sizes=(1, 2), plan={"budget_s": 1}))
    assert read_stored(Path("run")).runs[0].tally.is_out_of_budget
    Path("conf/mended").touch()
    assert call_cli(capsys, "resume", "run", "--retry-failed")[0] == 0
    assert [row["status"] for row in read_json("run/result.json")["measurements"]] == ["ok", "ok"]


@pytest.mark.parametrize("victim", ["orchestrator", "supervisor"])
def test_cleanup_runs_and_the_program_ends_whoever_is_stopped(victim):
    hooks = ["--prepare", "touch dirty", "--cleanup", "rm dirty", "tracking.enabled=false"]
    process = start_cli("ab", "sleep 634.5", *hooks)
    wait_until(lambda: processes_running("sleep 634.5"))
    [program] = processes_running("sleep 634.5")
    if victim == "supervisor":
        program.parent().kill()
    else:
        process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == (4 if victim == "supervisor" else 130)
    assert not Path("dirty").exists()
    wait_until(lambda: not processes_with("634.5"))
