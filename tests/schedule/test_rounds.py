"""Rounds within a block, and the release's schedule where there is one."""

import random
from collections import Counter
from itertools import groupby

import pytest

from orchestrator.errors import UsageError
from orchestrator.plugin import Outcome
from orchestrator.schedule.order import interleaved_block
from tests.support import ROOT, read_journal, read_json, scripted_run, scripted_sweep

RELEASED = read_json(ROOT / "tests" / "data" / "release-0.1.0" / "schedules.json")


def rounds_of(counts, seed, order="abba"):
    slots = interleaved_block(order, counts, 1, random.Random(seed))
    return ["".join(slot.arm for slot in own) for _, own in groupby(slots, lambda s: s.round)]


def test_each_round_is_a_fresh_shuffle_and_its_mirror():
    rounds = rounds_of(dict.fromkeys("abc", 180), seed=0)
    assert all(arms == arms[::-1] and sorted(arms[:3]) == list("abc") for arms in rounds)
    assert len(Counter(rounds)) == 6
    assert max(Counter(rounds).values()) < 45


def test_an_arm_with_few_rounds_has_the_first_and_any_of_the_others():
    blocks = [rounds_of({"a": 5, "s": 2}, seed, "random") for seed in range(40)]
    chosen = {tuple(n for n, arms in enumerate(rounds) if "s" in arms) for rounds in blocks}
    assert chosen == {(0, 1), (0, 2), (0, 3), (0, 4)}


@pytest.mark.parametrize("released", RELEASED, ids=lambda each: f"{each['order']}-{each['seed']}")
def test_one_round_is_the_schedule_of_the_release(released):
    wrong = Outcome("wrong_result", "it is wrong", permanent=True)
    scripted_run(
        lambda _, arm: wrong if arm == released["failing"] else 1.0,
        arms="abcd",
        cases=[{"size": size} for size in range(3)],
        seed=released["seed"],
        plan={"order": released["order"], "rounds": 1, "min_blocks": 8, "max_blocks": 8},
    )
    turns = groupby(read_journal("run"), lambda job: job["case"]["size"])
    shown = [f"{size}:" + "".join(job["arm"] for job in jobs) for size, jobs in turns]
    assert shown == released["turns"]


def test_sequential_has_no_rounds():
    with pytest.raises(UsageError, match="rounds needs interleaved blocks"):
        scripted_sweep(plan={"order": "sequential", "rounds": 2})
