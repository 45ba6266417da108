"""The search, on made-up histories with recorded and made-up noise."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from benchmarks.replay import MACHINES, Machine
from orchestrator.analysis.bisection.search import Readings, Search
from orchestrator.stats.median import fewest_values, median_interval

QUIET = Machine(lambda rng, n: np.exp(rng.normal(0, 0.005, n)))


def _in_spells(rng, count):
    """A neighbour that is busy half of the time."""
    is_busy = (np.arange(count) + rng.integers(200)) // 100 % 2
    return np.exp(rng.normal(0, 0.015, count)) * np.where(is_busy, rng.uniform(1, 2.2, count), 1)


NEIGHBOUR = Machine(_in_spells)


class History:
    """`steps` has the factor by which a commit lengthens the time, for it and all later ones."""

    def __init__(self, steps, machine=QUIET, seed=0, count=65, broken=(), most_blocks=1000):
        self.times = np.cumprod([steps.get(commit, 1) for commit in range(count)])
        self.broken, self.most_blocks, self.blocks = set(broken), most_blocks, 0
        self.timings = machine.timings(np.random.default_rng(seed), 20_000).tolist()
        self.shuffler, self.clock, self.readings = random.Random(seed), 0, {}
        self.steps = []

    def measure(self, number, is_enough):
        commits = self.steps[number].commits
        own = self.readings.setdefault(number, Readings(failed=self.broken & set(commits)))
        while not own.failed and len(own.last) < self.most_blocks and not is_enough(own):
            order, costs = self.shuffler.sample(commits, len(commits)), Counter()
            for commit in (*order, *reversed(order)):
                self.clock = (self.clock + 1) % len(self.timings)
                costs[commit] += math.log(self.times[commit] * self.timings[self.clock]) / 2
            own.last.append(costs[commits[0]] - costs[commits[-1]])
            own.middle += [costs[commits[0]] - costs[commit] for commit in commits[1:-1]]
            self.blocks += 1
        return own

    def bisect(self, precision=None):
        """The pairs between which it found a change, the largest first."""
        search = Search(len(self.times), 1, 0.05, 0.02, precision, self.measure, self.steps)
        self.finding = search.run()
        assert sum(step.alpha for step in self.steps) <= 0.05
        return [self.steps[number].commits for number in self.finding.changes]

    @property
    def built(self):
        return {commit for step in self.steps for commit in step.commits}


@pytest.mark.parametrize("noise", ["neighbour", "process-a", "spiky", "drifting"])
def test_five_percent_is_found_in_noise_and_no_other_commit_is_named(noise):
    right = 0
    for seed in range(20):
        culprit = random.Random(seed).randrange(1, 65)
        found = History({culprit: 1.05}, MACHINES.get(noise, NEIGHBOUR), seed).bisect()
        assert all(before < culprit <= after for before, after in found)
        right += found == [(culprit - 1, culprit)]
    assert right >= 19


def test_without_a_change_no_commit_is_named():
    assert not any(History({}, NEIGHBOUR, seed).bisect() for seed in range(60))


@pytest.mark.parametrize("culprit", [1, 2, 333, 999, 1000])
def test_a_clear_change_takes_about_the_builds_of_a_plain_bisection(culprit):
    history = History({culprit: 1.5}, count=1001)
    assert history.bisect() == [(culprit - 1, culprit)]
    assert len(history.built) <= 2 + 11
    assert history.blocks <= 45


def test_a_gain_is_followed_too():
    assert History({20: 0.9}).bisect() == [(19, 20)]


def test_two_commits_need_only_one_step():
    history = History({1: 1.1}, count=2)
    assert (history.bisect(), len(history.steps)) == ([(0, 1)], 1)


def test_each_of_several_steps_is_named_with_the_largest_first():
    assert History({9: 1.04, 30: 1.1, 55: 1.06}).bisect() == [(29, 30), (54, 55), (8, 9)]
    assert sorted(History({9: 1.05, 55: 1.05}).bisect()) == [(8, 9), (54, 55)]


def test_a_gradual_loss_names_no_commit_but_a_range_with_most_of_it():
    for seed in range(5):
        [(before, after)] = History(dict.fromkeys(range(20, 40), 1.004), seed=seed).bisect()
        assert min(after, 39) - max(before, 19) >= 10


def test_broken_commits_are_skipped_and_make_a_range_only_beside_the_culprit():
    assert History({40: 1.1}, broken={32, 48, 41}).bisect() == [(39, 40)]
    assert History({40: 1.1}, broken={39, 40}).bisect() == [(38, 41)]


def test_a_long_broken_stretch_is_jumped_and_never_tried_whole():
    beside = History({900: 1.1}, count=1001, broken=range(300, 700))
    assert (beside.bisect(), len(beside.built) <= 25) == ([(899, 900)], True)
    inside = History({500: 1.1}, count=1001, broken=range(300, 700))
    [(before, after)] = inside.bisect()
    assert (before < 300, after >= 700, len(inside.built) <= 60) == (True, True, True)


def test_a_step_that_misleads_is_taken_back():
    class Misled(History):
        def measure(self, number, is_enough):
            own = super().measure(number, is_enough)
            if number == 1:  # the first candidate is good, and looks bad
                own.middle = own.last.copy()
            return own

    assert Misled({50: 1.1}).bisect() == [(49, 50)]


def test_a_second_start_measures_nothing_again_and_higher_limits_go_on():
    history = History({20: 1.05}, NEIGHBOUR, most_blocks=5)
    assert history.bisect() == []
    history.most_blocks = 1000
    assert history.bisect() == [(19, 20)]
    before = history.blocks, len(history.steps)
    assert (history.bisect(), (history.blocks, len(history.steps))) == ([(19, 20)], before)


def test_precision_narrows_the_culprits_interval():
    history = History({20: 1.05}, NEIGHBOUR)
    history.bisect(precision=0.01)
    [number] = history.finding.changes
    interval = history.readings[number].interval(history.steps[number])
    assert interval.low < -math.log(1.05) < interval.high < interval.low + 0.02


def test_the_interval_of_a_median_holds_at_every_count_at_once():
    rng, missed = np.random.default_rng(0), 0
    for _ in range(200):
        logs = (rng.exponential(1, 60) - math.log(2)).tolist()  # skewed, with a median of 0
        intervals = (median_interval(logs[:count], 0.2) for count in range(1, 61))
        missed += any(not each.low <= 0 <= each.high for each in intervals)
    assert 5 <= missed <= 40


def test_tied_timings_are_not_certainty():
    count = fewest_values(0.01)
    assert median_interval([0.0] * (count - 1), 0.01).verdict(0.02) == "undecided"
    assert median_interval([0.0] * count, 0.01).verdict(0.02) == "same"
    assert median_interval([0.0] * 100, 0.01, 0.1**2 / 6).verdict(0.02) == "undecided"
