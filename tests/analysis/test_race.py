"""plan.race: many variants, few blocks for the losers, and a leader whose gain is not luck."""

import random
from collections import Counter
from statistics import geometric_mean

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
    luckiest = []
    for seed in range(8):
        rows = race(equals, seed, 0.1, f"run{seed}", order="random", max_blocks=10).comparisons
        [leader] = (row for row in rows if row.stop_reason != "raced_out")
        jobs = read_journal(f"run{seed}")
        [start] = (job["block"] for job in jobs if job.get("race_step", {}).get("leader"))
        fresh = {leader.baseline: [], leader.arm: []}
        for job in (job for job in jobs if job["block"] >= start):
            fresh[job["arm"]] += job["samples"]
        theirs, own = map(geometric_mean, fresh.values())
        assert leader.speedup == pytest.approx(theirs / own)
        assert leader.verdict != "faster"
        luckiest.append(max(row.speedup for row in rows if row is not leader))
    assert max(luckiest) > 1.05
