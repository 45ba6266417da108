"""From rounds to a block, and from blocks to the rounds of the next."""

import numpy as np
import pytest
from scipy.stats import trim_mean

from orchestrator.analysis.blocks import Series
from orchestrator.stats.rounds import MOST_ROUNDS, Demand, allot_rounds, trimmed


@pytest.mark.parametrize(("values", "mean"), [([3], 3), ([1, 2], 1.5), ([1, 90, 2], 2)])
def test_the_trimmed_mean_of_few_rounds(values, mean):
    assert trimmed(values).mean == mean


def test_the_trimmed_mean_is_of_the_middle_half_and_knows_its_variance():
    blocks = np.random.default_rng(0).standard_t(3, (2000, 20))
    means, variances = np.transpose([trimmed(block) for block in blocks.tolist()])
    assert means == pytest.approx(trim_mean(blocks, 0.25, axis=1))
    assert variances.mean() / 20 == pytest.approx(means.var(), rel=0.1)


def test_the_variance_within_loadings_is_told_from_that_between():
    rng, series = np.random.default_rng(0), Series()
    for rounds in 500 * [8, 20]:
        series.add((rng.normal(0, 0.03) + rng.normal(0, 0.1, rounds)).tolist(), 0)
    # Trimming costs normal values a fifth more variance.
    assert series.variance_within == pytest.approx(1.2 * 0.1**2, rel=0.1)
    assert series.variance_between == pytest.approx(0.03**2, rel=0.2)


def test_one_comparison_gets_the_rounds_of_kalibera_and_jones():
    demand = Demand(round_s=0.01, within=9, between=1)
    assert allot_rounds({"b": demand}, set_up_s=0.25, least_s=0, most_s=9) == {"b": 5 * 3}


def test_rounds_go_by_spread_and_the_root_of_cost():
    demands = {"plain": Demand(1, 1, 1), "noisy": Demand(1, 9, 1), "slow": Demand(4, 1, 1)}
    assert allot_rounds(demands, 0, 60, 60) == {"plain": 10, "noisy": 30, "slow": 5}


@pytest.mark.parametrize(
    ("demand", "rounds"),
    [(Demand(1, 0, 0), 1), (Demand(1e3, 1, 1), 1), (Demand(1e-9, 1, 0), MOST_ROUNDS)],
)
def test_rounds_are_bounded(demand, rounds):
    assert allot_rounds({"b": demand}, 1, 0.1, 2) == {"b": rounds}
