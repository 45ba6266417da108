"""Setting arms up, visiting them and tearing them down, and what a fault in each step costs."""

import errno
import signal
from collections import Counter

import pytest

from orchestrator.errors import StoppedShortError
from orchestrator.plugin import Outcome
from tests.resident_support import SET_UP_S, ResidentRunner, of_arm, resident_run, rounds_run
from tests.support import read_journal, scripted_run

ARMS = {"a": 0.01, "b": 0.005, "c": 0.02}
FIXED = {"rounds": 4, "min_blocks": 4, "max_blocks": 4}
CRASH = Outcome("runtime_error", "it crashed")
TIMEOUT = Outcome("timeout", "no result")


def blocks_of(result):
    return {row.arm: row.blocks for row in result.comparisons}


def test_every_block_is_set_up_visited_and_torn_down():
    runner = ResidentRunner({"a": 1, "b": 1})
    resident_run(runner, rounds=2, max_blocks=2)
    assert " ".join(
        arms if step == "visit" else f"{step}({arms})" for step, arms in runner.log
    ) == ("set_up(ba) a b b a b a a b tear_down(ab) set_up(ab) b a a b a b b a tear_down(ab)")
    assert rounds_run() == {(0, 0): "abba", (0, 1): "baab", (1, 0): "baab", (1, 1): "abba"}


def test_no_arm_is_always_loaded_first():
    runner = ResidentRunner(ARMS)
    resident_run(runner, rounds=1, min_blocks=90, max_blocks=90)
    firsts = Counter(arms[0] for step, arms in runner.log if step == "set_up")
    assert all(20 <= firsts[arm] <= 40 for arm in ARMS)


def test_a_runner_rests_before_another_works():
    log = []
    runners = {arm: ResidentRunner({arm: 1}, log=log) for arm in "ab"}
    scripted_run(runners, plan={"rounds": 3, "max_blocks": 2})
    awake = set()
    for step, arm in log:
        if step == "rest":
            awake.remove(arm)
        elif step != "tear_down":
            awake.add(arm)
            assert awake == {arm}
    assert sum(step == "rest" for step, _ in log) > 6


def test_sequential_renews_an_arm_for_every_job():
    runner = ResidentRunner({"a": 1, "b": 1})
    resident_run(runner, order="sequential", rounds=1, min_blocks=2)
    assert runner.log == [(step, a) for a in "aabb" for step in ("set_up", "visit", "tear_down")]


def test_set_up_is_charged_and_told_apart():
    runner = ResidentRunner(ARMS)
    resident_run(runner, **FIXED)
    jobs = read_journal("run")
    assert sum(job["elapsed_s"] for job in jobs) == pytest.approx(runner.now)
    assert sum(job.get("set_up_s", 0) for job in jobs) == pytest.approx(4 * 3 * SET_UP_S)


@pytest.mark.parametrize("retries", [0, 1])
@pytest.mark.parametrize("step", ["set_up", "visit"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (CRASH, "it crashed"),
        (KeyError("x"), "its runner raised KeyError: 'x'"),
        (FileNotFoundError("no data"), "its runner raised FileNotFoundError: no data"),
    ],
)
def test_a_lasting_fault_costs_one_arm(step, fault, cause, retries):
    runner = ResidentRunner(ARMS, {(step, "b", "always"): fault})
    result = resident_run(runner, retries=retries, **FIXED)
    assert of_arm(result.measurements)["b"].cause == cause
    assert blocks_of(result) == {"b": 0, "c": 4}
    assert not runner.loaded


def test_a_visit_that_returns_no_outcome_costs_one_arm():
    result = resident_run(ResidentRunner(ARMS, {("visit", "b", 1): [0.1]}), **FIXED)
    assert of_arm(result.measurements)["b"].cause == "its runner returned list, not an Outcome"
    assert blocks_of(result)["c"] == 4


def test_a_full_disk_is_no_arms_fault():
    runner = ResidentRunner(ARMS, {("visit", "b", 1): OSError(errno.ENOSPC, "full")})
    with pytest.raises(OSError, match="full"):
        resident_run(runner, **FIXED)


def test_a_runner_that_cannot_tear_down_stops_the_sweep_and_is_named():
    runner = ResidentRunner(ARMS)
    runner.tear_down = lambda arms: 1 / 0
    with pytest.raises(StoppedShortError, match="ResidentRunner failed in tear_down: ZeroDivision"):
        resident_run(runner, **FIXED)


def test_a_crash_in_a_middle_round_costs_that_arm_that_block():
    runner = ResidentRunner(ARMS, {("visit", "b", 8 + 3): CRASH})
    result = resident_run(runner, **FIXED)
    assert blocks_of(result) == {"b": 3, "c": 4}
    crash = runner.log.index(("tear_down", "b"))
    assert runner.log[crash + 1 : crash + 3] == [("set_up", "b"), ("visit", "b")]
    assert [rounds_run()[1, number].count("b") for number in range(4)] == [2, 3, 0, 0]


def test_the_baseline_lost_in_a_middle_round_has_a_stand_in():
    wrong = Outcome("wrong_result", "it is wrong", permanent=True)
    result = resident_run(ResidentRunner(ARMS, {("visit", "a", 11): wrong}), **FIXED)
    row = of_arm(result.comparisons)["c"]
    assert (row.baseline, row.blocks, row.speedup) == ("b", 4, pytest.approx(0.25, rel=0.02))


def test_a_block_that_was_cut_short_is_redone_whole_on_resume():
    killed = ResidentRunner(ARMS | {"b": 99}, {("visit", "b", 5): KeyboardInterrupt()})
    with pytest.raises(KeyboardInterrupt):
        resident_run(killed, **FIXED)
    result = resident_run(ResidentRunner(ARMS), **FIXED)
    first, second = (
        [job["arm"] for job in read_journal("run") if (job["block"], job["attempt"]) == (0, number)]
        for number in (0, 1)
    )
    assert 12 <= len(first) < len(second) == 24
    assert second[: len(first)] == first
    row = of_arm(result.comparisons)["b"]
    assert (row.blocks, row.speedup) == (4, pytest.approx(2, rel=0.02))


@pytest.mark.parametrize("step", ["set_up", "visit"])
@pytest.mark.parametrize("outcome", [None, TIMEOUT])
def test_a_pause_costs_neither_budget_nor_a_job(step, outcome):
    def pause():
        runner.now += 1000
        signal.raise_signal(signal.SIGCONT)
        return outcome

    runner = ResidentRunner(ARMS, {(step, "b", 2): pause})
    result = resident_run(runner, budget_s=10, **FIXED)
    jobs = read_journal("run")
    assert [job["status"] for job in jobs] == 4 * 24 * ["ok"]
    assert sum(job["elapsed_s"] for job in jobs) < 2
    assert blocks_of(result) == {"b": 4, "c": 4}


def test_a_sweep_that_is_paused_all_the_time_still_ends():
    pauses = {("visit", "b", "always"): lambda: signal.raise_signal(signal.SIGCONT)}
    result = resident_run(ResidentRunner(ARMS, pauses), **FIXED)
    assert blocks_of(result) == {"b": 4, "c": 4}
