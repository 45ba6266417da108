"""Change points, on seeded series."""

import numpy as np
import pytest

from benchmarks.change_points import Histories, rates
from orchestrator.stats.chain import Link, chained, linked_steps
from orchestrator.stats.steps import level_steps


def noisy(levels, spread=0.005):
    return list(np.array(levels) + np.random.default_rng(0).normal(0, spread, len(levels)))


def places(steps):
    return [(step.after, step.at, round(step.size, 1)) for step in steps]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (10 * [0] + 10 * [0.1], [(9, 10, 0.1)]),
        (3 * [0] + 3 * [0.5], [(2, 3, 0.5)]),
        (15 * [0] + 4 * [-0.2] + 15 * [0], [(14, 15, -0.2), (18, 19, 0.2)]),
        (8 * [0] + 8 * [0.1] + 8 * [0.3], [(7, 8, 0.1), (15, 16, 0.2)]),
        (10 * [0] + [0.9] + 10 * [0.1], [(9, 11, 0.1)]),
        (10 * [0] + 2 * [0.3] + 10 * [0], []),
        (20 * [0] + 2 * [0.3], []),
        (list(np.linspace(0, 0.2, 40)), []),
    ],
)
def test_levels(levels, expected):
    assert places(level_steps(noisy(levels), 0.05)) == expected


def test_values_that_are_counted_in_steps():
    assert level_steps(20 * [1.0], 0.05) == []
    assert places(level_steps(5 * [1.0] + 5 * [1.1], 0.05)) == [(4, 5, 0.1)]


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([(place, place + 1) for place in range(9)], [(2, 3, 0.1), (6, 7, -0.3)]),
        ([(0, place) for place in range(1, 10)], [(2, 3, 0.1), (6, 7, -0.3)]),
        ([(0, 9), (0, 4), (4, 9), (4, 6), (6, 9), (6, 7)], [(0, 4, 0.1), (6, 7, -0.3)]),
    ],
    ids=["chain", "star", "bisection"],
)
def test_links_of_any_shape(pairs, expected):
    levels = 3 * [0] + 4 * [0.1] + 3 * [-0.2]
    means = noisy([levels[later] - levels[earlier] for earlier, later in pairs], 0.003)
    links = [Link(*pair, mean, 1e-4, 10) for pair, mean in zip(pairs, means, strict=True)]
    assert places(linked_steps(links, 0.05, 0.01)) == expected
    fitted = chained(noisy(levels, 0.5), links)
    assert fitted[9] - fitted[0] == pytest.approx(-0.2, abs=0.03)


def test_comparisons_of_the_same_commits_add_up():
    weak = Link(0, 1, 0.05, 0.04**2, 5)
    assert linked_steps([weak], 0.05, 0.01) == []
    assert len(linked_steps(4 * [weak], 0.05, 0.01)) == 1


def test_a_machine_that_wanders_rarely_passes_for_a_change():
    histories = Histories(precision=None)
    *_, false = rates(lambda times: histories.alone(times, 0.02, 0.8), 100)
    assert false <= 0.11  # 5%, and three standard errors of 100 trials
