"""plan.race: many variants, few blocks for the losers, and a leader whose gain is not luck."""

import math
import random
from collections import Counter
from statistics import fmean

import pytest

from tests.support import read_journal, scripted_run


def race(seconds, seed, noise, path="run", **plan):
    rng = random.Random(seed)
    return scripted_run(
        lambda _, arm: seconds[arm] * rng.lognormvariate(0, noise),
        path,
        arms=list(seconds),
        seed=seed,
        plan={"race": True, **plan},
    ).result


def test_losers_leave_early_and_the_leader_is_confirmed_on_fresh_blocks():
    seconds = {"base": 1.0, "best": 0.5, **{f"v{i}": 0.8 + i / 10 for i in range(8)}}
    result = race(seconds, seed=0, noise=0.03)
    rows = {row.arm: row for row in result.comparisons}
    best = rows.pop("best")
    assert (best.verdict, best.stop_reason, best.blocks) == ("faster", "decided", 5)
    assert {(row.stop_reason, row.blocks) for row in rows.values()} == {("raced_out", 3)}
    jobs = Counter(job["arm"] for job in read_journal("run"))
    assert (jobs["base"], jobs["best"], jobs["v0"]) == (16, 16, 6)
    assert any(note.text.startswith("best led the race") for note in result.notes)


def test_the_leader_among_equals_shows_no_gain():
    equals = dict.fromkeys("abcdefghijkl", 1.0)
    confirmed, luckiest = [], []
    for seed in range(40):
        rows = race(equals, seed, 0.1, f"run{seed}", order="random", max_blocks=10).comparisons
        [leader] = (row for row in rows if row.stop_reason != "raced_out")
        confirmed.append(math.log(leader.speedup))
        luckiest.append(max(math.log(row.speedup) for row in rows if row is not leader))
    assert fmean(confirmed) == pytest.approx(0, abs=0.02)
    assert fmean(luckiest) > 0.03
