"""Time goes to the comparisons that need it."""

from collections import Counter

import pytest

from orchestrator.plugin import Outcome
from tests.resident_support import ResidentRunner, of_arm, resident_run, rounds_run
from tests.support import read_journal


def visits():
    return Counter(job["arm"] for job in read_journal("run"))


def spent_by_case():
    spent = Counter()
    for job in read_journal("run"):
        spent[job["case"]["size"]] += job["elapsed_s"]
    return spent


def test_a_far_slower_arm_gets_few_visits_and_the_baseline_is_in_every_round():
    runner = ResidentRunner({"a": 0.002, "b": 0.002, "s": 0.1}, noise=0.05)
    result = resident_run(runner, min_blocks=6, max_blocks=6)
    assert visits()["s"] < visits()["b"] / 4
    assert all(arms.count("a") == 2 and arms == arms[::-1] for arms in rounds_run().values())
    assert of_arm(result.comparisons)["s"].speedup == pytest.approx(0.02, rel=0.05)


def test_an_arm_whose_one_round_takes_most_of_the_time_sits_out_blocks():
    runner = ResidentRunner({"a": 0.002, "b": 0.002, "c": 0.002, "s": 0.5}, noise=0.3)
    rows = of_arm(resident_run(runner, budget_s=24, precision=0.001).comparisons)
    assert rows["s"].verdict == "slower"
    assert 5 <= rows["s"].blocks < rows["b"].blocks / 1.5


def test_a_noisy_arm_gets_more_visits_than_a_steady_one():
    noise = {"a": 0.002, "b": 0.002, "c": 0.1}
    runner = ResidentRunner(dict.fromkeys("abc", 0.004), noise=noise)
    resident_run(runner, min_blocks=10, max_blocks=10)
    assert visits()["c"] > 2 * visits()["b"]


@pytest.mark.parametrize(("rounds", "blocks"), [(1, 20), (2, 8)])
def test_a_settled_comparison_leaves_blocks_that_have_rounds(rounds, blocks):
    noise = {"a": 0.01, "b": 0.01, "c": 0.3}
    runner = ResidentRunner({"a": 0.01, "b": 0.005, "c": 0.01}, noise=noise)
    rows = of_arm(resident_run(runner, rounds=rounds, max_blocks=20).comparisons)
    assert (rows["b"].blocks, rows["b"].stop_reason) == (blocks, "decided")
    assert (rows["c"].blocks, rows["c"].stop_reason) == (20, "max_blocks")
    assert sum(step == "set_up" and "b" in arms for step, arms in runner.log) == blocks


def test_a_metric_that_never_varies_does_not_take_the_others_rounds():
    runner = ResidentRunner({"a": 0.005, "b": 0.005}, noise=0.05)
    runner.outcome = lambda _, s: Outcome(samples=[s], series={"peak_memory_bytes": [1e6]})
    resident_run(runner, max_blocks=4, metrics=["peak_memory_bytes", "seconds"])
    assert (3, 4) in rounds_run()


def test_cases_share_the_budget_also_across_a_resume():
    seconds, cases = {"a": 0.02, "b": 0.02}, [{"size": size} for size in range(3)]
    plan = {"cases": cases, "budget_s": 18, "precision": 1e-6}
    killed = ResidentRunner(seconds, {("visit", "b", 190): KeyboardInterrupt()})
    with pytest.raises(KeyboardInterrupt):
        resident_run(killed, **plan)
    assert sorted(spent_by_case().values()) == pytest.approx([3, 6], abs=0.5)
    result = resident_run(ResidentRunner(seconds), **plan)
    assert list(spent_by_case().values()) == pytest.approx([6, 6, 6], abs=0.5)
    assert {row.stop_reason for row in result.comparisons} == {"budget"}


def test_a_race_with_rounds_drops_losers_and_confirms_on_fresh_blocks():
    runner = ResidentRunner({"a": 0.01, "b": 0.005, "c": 0.008, "d": 0.02}, noise=0.03)
    rows = of_arm(resident_run(runner, race=True).comparisons)
    leader = rows.pop("b")
    assert {(row.stop_reason, row.blocks) for row in rows.values()} == {("raced_out", 3)}
    assert (leader.verdict, leader.stop_reason, leader.blocks) == ("faster", "decided", 9)
    assert leader.low < 2 < leader.high
    rounds = Counter(block for block, _ in rounds_run())
    assert len(rounds) == 3 + 9
    assert min(rounds.values()) > 2
