"""From scripted timings, through the real loop and journal, to a result."""

import random
from collections import Counter
from itertools import count

import pytest

from orchestrator.runners.outcome import Outcome
from tests.support import read_journal, scripted_run

CRASH = Outcome("runtime_error", "it crashed")
WRONG = Outcome("wrong_result", "it is wrong", permanent=True)


def noisy(seconds, noise=0.01):
    rng = random.Random(0)

    def script(case, arm):
        typical = seconds[arm]
        return typical if isinstance(typical, Outcome) else typical * rng.lognormvariate(0, noise)

    return script


def by_arm(rows):
    return {row.arm: row for row in rows}


def note(result, kind):
    return " ".join(note.text for note in result.notes if note.kind == kind)


def test_each_verdict_and_its_speedup():
    seconds = {"base": 1.0, "quick": 0.5, "slow": 1.25, "twin": 1.0, "broken": WRONG}
    result = scripted_run(noisy(seconds), arms=list(seconds)).result
    rows = by_arm(result.comparisons)
    assert {arm: (row.verdict, row.stop_reason) for arm, row in rows.items()} == {
        "quick": ("faster", "decided"),
        "slow": ("slower", "decided"),
        "twin": ("same", "decided"),
        "broken": ("failed", "failed"),
    }
    assert rows["quick"].low < 2 < rows["quick"].high
    assert rows["slow"].speedup == pytest.approx(0.8, rel=0.01)
    assert rows["broken"].speedup is None
    assert {row.alpha for row in rows.values()} == {0.05 / 4}
    assert "rare stalls" in note(result, "early_same")


def test_mirroring_cancels_steady_drift_and_reports_it():
    job = count()
    result = scripted_run(
        lambda _, arm: 1.01 ** next(job) * (0.8 if arm == "b" else 1),
        plan={"min_blocks": 10, "max_blocks": 10},
    ).result
    [row] = result.comparisons
    assert row.speedup == pytest.approx(1.25)
    assert row.drift_pct == pytest.approx(100 * (1.01**20 - 1))


def test_one_block_is_the_classic_bracket():
    times = iter([20.0, 15.0, 18.9, 21.0])
    [row] = scripted_run(lambda *_: next(times), plan={"max_blocks": 1}).result.comparisons
    assert [job["arm"] for job in read_journal("run")] == list("abba")
    assert (row.opening_gain_pct, row.closing_gain_pct, row.drift_pct) == pytest.approx((25, 10, 5))
    assert (row.verdict, row.low, row.high) == ("undecided", None, None)


def test_sequential_is_unpaired_however_large_the_difference():
    plan = {"order": "sequential", "min_blocks": 3}
    result = scripted_run(noisy({"a": 1.0, "b": 0.1}), plan=plan).result
    [row] = result.comparisons
    assert [job["arm"] for job in read_journal("run")] == list("aaabbb")
    assert (row.verdict, row.blocks) == ("unpaired", 3)
    assert row.low < 10 < row.high
    assert "plan=abba" in note(result, "unpaired")


def test_a_job_counts_as_its_median_and_warm_up_not_at_all():
    outcome = Outcome(warmup=[99.0], samples=[1.0, 2.0, 50.0])
    result = scripted_run(lambda *_: outcome, arms=["a"]).result
    [row] = result.measurements
    assert (row.value, row.blocks, row.sample_count) == (pytest.approx(2), 5, 30)
    assert read_journal("run")[0]["warmup"] == [99.0]
    assert result.comparisons == []


def test_cases_stop_on_their_own():
    rng = random.Random(1)
    result = scripted_run(
        lambda case, arm: rng.lognormvariate(0, 0.05) * (case["slowdown"] if arm == "b" else 1),
        cases=[{"slowdown": 3.0}, {"slowdown": 1.001}],
        plan={"max_blocks": 20},
    ).result
    clear, close = result.comparisons
    assert (clear.blocks, clear.stop_reason) == (5, "decided")
    assert (close.blocks, close.stop_reason, close.verdict) == (20, "max_blocks", "undecided")
    assert close.blocks_needed > 20
    assert "resume --more" in note(result, "undecided")


def test_precision_narrows_a_decided_interval():
    [row] = scripted_run(
        noisy({"a": 1.0, "b": 0.5}, 0.03), plan={"precision": 0.015}
    ).result.comparisons
    assert row.blocks > 10
    assert row.high / row.speedup <= 1.015


def test_cases_that_the_budget_never_reached_say_so():
    source = scripted_run(lambda *_: 1.0, cases=[{"size": 1}, {"size": 2}], plan={"budget_s": 1e-9})
    assert Counter(row.status for row in source.result.measurements) == {"ok": 2, "incomplete": 2}
    assert {row.stop_reason for row in source.result.comparisons} == {"budget"}
    assert source.is_finished


def test_the_first_working_arm_stands_in_for_a_failed_baseline():
    result = scripted_run(noisy({"a": WRONG, "b": 1.0, "c": 0.5}), arms="abc").result
    rows = [(row.baseline, row.arm, row.verdict) for row in result.comparisons]
    assert rows == [("b", "a", "failed"), ("b", "c", "faster")]
    assert note(result, "stand_in") == "The baseline a failed, so b stands in for it on 1 case."
    assert sum(job["arm"] == "a" for job in read_journal("run")) == 1


def test_a_transient_failure_costs_that_arm_one_block():
    calls, steady = Counter(), noisy({"a": 1.0, "b": 0.5, "c": 0.25})

    def script(case, arm):
        calls[arm] += 1
        return CRASH if (arm, calls[arm]) == ("b", 3) else steady(case, arm)

    result = scripted_run(script, arms="abc", plan={"max_blocks": 4}).result
    assert {row.arm: row.blocks for row in result.comparisons} == {"b": 3, "c": 4}
    assert by_arm(result.measurements)["b"].status == "ok"
    assert "it crashed" in note(result, "retried")
    jobs = read_journal("run")
    [failed] = [index for index, job in enumerate(jobs) if job["status"] != "ok"]
    assert jobs[failed]["position"] == jobs[failed + 1]["position"]


@pytest.mark.parametrize(
    ("fails", "failures"), [(lambda call: call > 4, 2), (lambda call: call % 3 == 1, 3)]
)
def test_an_arm_that_keeps_failing_is_retired_and_has_no_value(fails, failures):
    calls = count(1)
    result = scripted_run(lambda _, arm: CRASH if arm == "b" and fails(next(calls)) else 1.0).result
    row = by_arm(result.measurements)["b"]
    assert (row.status, row.cause, row.value) == ("runtime_error", "it crashed", None)
    assert sum(job["status"] != "ok" for job in read_journal("run")) == failures


def test_each_stage_is_a_comparison_with_its_share_of_alpha():
    rng = random.Random(0)

    def script(_, arm):
        score, value = (t * rng.lognormvariate(0, 0.01) for t in (1 if arm == "a" else 0.5, 1))
        return Outcome(samples=[score + value], stages={"score": [score], "value": [value]})

    rows = scripted_run(script).result.comparisons
    assert {row.stage: row.verdict for row in rows} == {
        None: "faster",
        "score": "faster",
        "value": "same",
    }
    assert sum(row.alpha for row in rows) == pytest.approx(0.05)


def test_timings_that_depend_on_the_preceding_arm_are_flagged():
    rng, ran = random.Random(0), [None]

    def script(_, arm):
        heated = arm == "a" and ran[-1] == "b"
        ran.append(arm)
        return rng.lognormvariate(0, 0.005) * (1.2 if heated else 1)

    result = scripted_run(script, plan={"min_blocks": 30, "max_blocks": 30}).result
    assert note(result, "carry_over").startswith("a is 20% slower straight after b.")


def test_a_coarse_timer_widens_the_interval_and_is_flagged():
    outcome = Outcome(samples=[0.01], resolution=0.001)
    result = scripted_run(lambda *_: outcome, plan={"max_blocks": 10}).result
    [row] = result.comparisons
    assert row.verdict == "undecided"
    assert row.high > 1.02
    assert "over 1%" in note(result, "coarse_timer")
