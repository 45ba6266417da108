"""Commands that take turns in slices."""

import os
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from orchestrator.reports.slicing import slicing_advice
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.census import status_of
from orchestrator.runners.processes.spawner import Capture, Program, SlicingSpawner
from tests.processes import own_processes
from tests.runners.command.support import LONGEST_LEFTOVERS, python
from tests.support import (
    by_arm,
    call_cli,
    processes_running,
    processes_with,
    read_journal,
    read_json,
    scripted_run,
    wait_until,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="slices need Linux")
HERE = ("--sliced", "tracking.enabled=false", "hydra.run.dir=run")
SLICING = """import os, sys
from pathlib import Path
from orchestrator.runners.processes.spawner import Program, SlicingSpawner
SlicingSpawner().execute_sliced(2 * [Program(sys.argv[1:], os.environ, Path(), 600)], None)"""
# It sleeps until the supervisor, whose number it is given, has woken up often enough to see that.
ASLEEP = """import sys, time
def wakes():
    status = open(f"/proc/{sys.argv[1]}/status").read()
    return int(status.partition("voluntary_ctxt_switches:")[2].split()[0])
seen = 0
while seen < 30:
    before = wakes()
    time.sleep(0.04)
    seen += wakes() - before"""
SPINNING = ["sh", "-c", "while :; do :; done"]


def computing(seconds):
    return python(f"import time\nwhile time.process_time() < {seconds}: pass")


def program(line, timeout_s=60):
    return Program(shlex.split(line), os.environ, Path.cwd(), timeout_s, Capture())


@pytest.fixture
def spawner():
    spawner = SlicingSpawner()
    yield spawner
    spawner.close()


@pytest.fixture
def lenient(monkeypatch):
    """On a busy machine, a program that only computes can be seen to wait, as for its own pages."""
    monkeypatch.setattr("orchestrator.runners.command.slice_check.MOST_WAITING", 0.5)


def test_programs_take_turns_on_one_core_and_each_gets_its_own_ending(spawner):
    core = max(os.sched_getaffinity(0))
    code = """import os, time
with open("log", "ab", buffering=0) as log:
    while time.process_time() < 0.03 or open("log").read().count("ab") < 3:
        log.write(b"%s")
print(*os.sched_getaffinity(0))
raise SystemExit(%d)"""
    programs = [program(python(code % each)) for each in (("a", 0), ("b", 7))]
    programs += [program("absent"), program(computing(99), timeout_s=0.02)]
    a, b, absent, endless = spawner.execute_sliced(programs, core)
    assert [(e.exit_code, e.stdout) for e in (a, b)] == [(0, f"{core}\n"), (7, f"{core}\n")]
    assert min(a.seconds, b.seconds) > 0.025
    assert absent.start_error
    assert endless.timed_out
    assert processes_with("process_time") == []


def test_the_cpu_time_of_a_child_that_nobody_waited_for_counts(spawner):
    orphan = f"orphan=$({computing(0.05)} >&2 & echo $!)"
    until_it_ends = "until grep -q ') Z' /proc/$orphan/stat; do sleep 0.05; done"
    orphaning = shlex.join(["sh", "-c", f"{orphan}; {until_it_ends}; exec {computing(0.05)}"])
    assert spawner.execute_sliced([program(orphaning)], None)[0].cpu_seconds > 0.095


@pytest.mark.usefixtures("lenient")
def test_time_that_a_neighbour_takes_on_the_core_is_not_charged(capsys, monkeypatch):
    monkeypatch.setattr("orchestrator.runners.command.slice_check._MOST_PAIRS", 0)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        with subprocess.Popen(SPINNING) as neighbour:
            try:
                call_cli(capsys, "ab", computing(0.1), "--runs=1", *HERE)
            finally:
                neighbour.kill()
    finally:
        os.sched_setaffinity(0, allowed)
    [job] = read_journal("run")
    assert job["samples"] == job["series"]["cpu_seconds"]


@pytest.mark.usefixtures("lenient")
def test_a_sliced_run_has_a_job_of_each_arm_in_a_block_and_resumes(capsys, monkeypatch):
    monkeypatch.setattr("orchestrator.runners.command.slice_check._MOST_PAIRS", 1)
    status, out, _ = call_cli(capsys, "ab", computing(0.03), computing(0.06), "--runs=2", *HERE)
    assert status == 0
    assert "took turns in slices" in out
    jobs = read_journal("run")
    assert sorted((job["block"], job["arm"]) for job in jobs) == [
        (block, arm) for block in (0, 1) for arm in "AB"
    ]
    assert all(job["samples"][0] > {"A": 0.027, "B": 0.055}[job["arm"]] for job in jobs)
    assert read_json("run/manifest.json")["plan"]["order"] == "sliced"
    journal = Path("run/jobs.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:3]))
    assert call_cli(capsys, "resume", "run")[0] == 0
    assert [row.blocks for row in by_arm("run").values()] == [2, 2]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["sh -c '. ./asleep'"], "of its time: it sleeps"),
        (["sh -c '(. ./asleep; echo >fifo) & cat fifo; wait'"], "waits for I/O"),
        (["sh -c 'sleep 600 &'"], "leaves a daemon"),
        (["sh -c 'via=\"timeout 600\"; . ./asleep; true'"], "another process group"),
        (["sh -c 'echo no >&2; exit 3'"], "fails (exit status 3: 'no')"),
        (["true", "--prepare=true"], "nothing can run before or after"),
        (["true", "--timing=reported"], "own clock"),
        (["true", "true", "--setup=true", "--setup=false"], "must be the same"),
    ],
)
def test_what_slices_would_misjudge_is_refused_with_the_reason(capsys, monkeypatch, words, reason):
    monkeypatch.setattr(LONGEST_LEFTOVERS, 0.1)
    Path("asleep").write_text(f"$via {python(ASLEEP)} $PPID")
    os.mkfifo("fifo")
    status, _, err = call_cli(capsys, "ab", *words, *HERE)
    assert (status, reason in err) == (2, True), err
    assert not Path("run").exists()


@pytest.mark.usefixtures("lenient")
@pytest.mark.parametrize(
    ("field", "said"), [("user_seconds", "uses 0.50× the CPU time"), ("seconds", "by -50%")]
)
def test_commands_that_behave_otherwise_in_slices_are_refused(capsys, monkeypatch, field, said):
    """As one that watches the clock would. The programs run, and their times are replaced."""
    steady = {"seconds": 1.0, "user_seconds": 1.0, "system_seconds": 0.0}
    execute, execute_sliced = SlicingSpawner.execute, SlicingSpawner.execute_sliced

    def in_slices(spawner, programs, _):
        executions = zip(programs, execute_sliced(spawner, programs, None), strict=True)
        odd = steady | {field: 0.5}
        return [replace(own, **odd if "B" in p.argv else steady) for p, own in executions]

    monkeypatch.setattr(SlicingSpawner, "execute", lambda *a: replace(execute(*a), **steady))
    monkeypatch.setattr(SlicingSpawner, "execute_sliced", in_slices)
    monkeypatch.setattr("orchestrator.runners.command.sliced._lost_its_core", lambda _: False)
    commands = [f"{computing(0.025)} {name}" for name in "AB"]
    status, _, err = call_cli(capsys, "ab", *commands, *HERE)
    assert (status, "the two methods disagree" in err, said in err) == (2, True, True), err


def test_only_commands_can_be_sliced(capsys):
    status, _, err = call_cli(capsys, "+sweep=llama", "plan=sliced", "dry_run=true")
    assert (status, "only commands can be sliced" in err) == (2, True)


def is_stopped(process):
    return status_of(f"/proc/{process.pid}").state == b"T"


def has_a_signal(process):
    return "ShdPnd:\t" + 16 * "0" not in Path(f"/proc/{process.pid}/status").read_text()


@pytest.mark.parametrize("victims", [["orchestrator"], ["slicer"], ["slicer", "orchestrator"]])
def test_no_process_stays_stopped_whoever_is_killed(victims):
    process = subprocess.Popen([sys.executable, "-c", SLICING, *SPINNING])
    wait_until(lambda: len(processes_running(" ".join(SPINNING))) == 2)
    programs = processes_running(" ".join(SPINNING))
    [slicer] = processes_with("-m orchestrator.runners.processes.slicer")
    targets = {"orchestrator": psutil.Process(process.pid), "slicer": slicer}
    if len(victims) == 2:  # so that neither can clean up after the other
        for each in targets.values():
            each.suspend()
        wait_until(lambda: all(map(is_stopped, targets.values())))
        # Linux wakes only those that have already stopped.
        wait_until(lambda: all(is_stopped(each) or not has_a_signal(each) for each in programs))
        wait_until(lambda: any(map(is_stopped, programs)))
    for victim in victims:
        targets[victim].kill()
    process.wait()
    wait_until(lambda: not (any(map(is_stopped, programs)) if victims[1:] else own_processes()))


@pytest.mark.parametrize(
    ("cpu_share", "settings", "is_offered"),
    [(1, {}, True), (0.5, {}, False), (1, {"prepare": "sync"}, False)],
)
def test_an_undecided_ab_offers_slices_to_commands_that_qualify(cpu_share, settings, is_offered):
    times = iter([0.10, 0.12, 0.09, 0.11, 0.13, 0.10, 0.11, 0.10])

    def script(*_):
        return Outcome(samples=[t := next(times)], series={"cpu_seconds": [t * cpu_share]})

    source = scripted_run(script, plan={"max_blocks": 2})
    [run] = source.runs
    own = {"settings": {"timing": "wall"} | settings}
    typed = {
        "command": ["orchestrator", "ab", "./x 1", "./y", "plan=random"],
        "arms": [arm.model_copy(update=own) for arm in run.manifest.arms],
    }
    runs = (replace(run, manifest=run.manifest.model_copy(update=typed)),)
    advice = [part.text for part in slicing_advice(replace(source, runs=runs))]
    assert advice[1:] == ["orchestrator ab --sliced './x 1' ./y"] * is_offered
