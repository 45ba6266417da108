"""The verdict's error rates, on recorded and made-up timings."""

import math
from statistics import fmean

import numpy as np
import pytest

from benchmarks.replay import (
    FIVE_PERCENT_BLOCKS,
    MACHINES,
    TRACES,
    Machine,
    Replay,
    default_rule,
    stop_on,
)
from orchestrator.stats.rule import Rule
from tests.support import read_journal, scripted_run


@pytest.mark.parametrize("order", ["abba", "random"])
@pytest.mark.parametrize("machine", MACHINES)
def test_identical_arms_are_rarely_called_different(machine, order):
    replay = Replay(MACHINES[machine], default_rule(), order)
    assert replay.false_alarm_rate(sweeps=400, comparisons=1) <= 0.05


@pytest.mark.parametrize("machine", MACHINES)
def test_sixty_comparisons_share_one_false_alarm_rate(machine):
    replay = Replay(MACHINES[machine], default_rule(60))
    assert replay.false_alarm_rate(sweeps=40, comparisons=60) <= 0.05


@pytest.mark.parametrize("machine", [*TRACES, "drifting"])
def test_all_a_then_all_b_reports_drift_as_a_difference(machine):
    replay = Replay(MACHINES[machine], default_rule(), "sequential")
    assert replay.false_alarm_rate(sweeps=200, comparisons=1) > 0.2


@pytest.mark.parametrize("machine", MACHINES)
def test_five_percent_is_found_and_covered(machine):
    replay = Replay(MACHINES[machine], default_rule())
    stops = [replay.compare(slowdown=1.05) for _ in range(400)]
    assert fmean(stop.verdict == "slower" for stop in stops) >= 0.90
    assert fmean(stop.covers(1.05) for stop in stops) >= 0.93


def test_a_factor_of_two_is_decided_within_six_blocks_among_sixty_comparisons():
    replay = Replay(FIVE_PERCENT_BLOCKS, default_rule(60))
    stops = [replay.compare(slowdown=2) for _ in range(60)]
    assert {stop.verdict for stop in stops} == {"slower"}
    assert max(stop.blocks for stop in stops) <= 6


def test_a_fixed_design_keeps_its_rate_with_one_look():
    fixed = Rule(alpha=0.05, margin=0, min_blocks=6, max_blocks=6)
    rate = Replay(FIVE_PERCENT_BLOCKS, fixed).false_alarm_rate(sweeps=3000, comparisons=1)
    assert rate == pytest.approx(0.05, abs=0.016)  # four standard errors


def test_ties_would_pass_for_certainty_without_the_variance_floor():
    # The true time lies between two ticks, so medians flip between them.
    def timings(rng, count):
        return np.round(10.5 * np.exp(rng.normal(0, 0.02, count)))

    eager = Rule(alpha=0.05, margin=0.02, min_blocks=3, max_blocks=200)
    with_floor = Replay(Machine(timings, tick=1), eager, "random").false_alarm_rate(1000, 1)
    without = Replay(Machine(timings), eager, "random").false_alarm_rate(1000, 1)
    assert with_floor < 0.01 < without


def test_a_real_sweep_stops_where_its_replay_does():
    timings = iter(MACHINES["sgemv-a"].timings(np.random.default_rng(3), 4000).reshape(-1, 5))
    source = scripted_run(lambda _, arm: list(next(timings) * (1.05 if arm == "b" else 1)))
    ratios = {}
    for job in read_journal("run"):
        half = math.log(np.median(job["samples"])) / 2
        ratios[job["block"]] = ratios.get(job["block"], 0) + (half if job["arm"] == "a" else -half)

    [row] = source.result.comparisons
    stop = stop_on(list(ratios.values()), default_rule())
    assert row.blocks == stop.blocks > 5
    assert row.verdict == stop.verdict == "slower"
    assert (row.low, row.high) == pytest.approx(stop.log_speedup.bounds)
