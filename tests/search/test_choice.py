"""The search alone, on plain numbers."""

import math
from itertools import product

import numpy as np
import pytest

from orchestrator.search.choice import Evidence, Reading, Search
from orchestrator.search.space import Space
from orchestrator.search.surface import Sample, _Kernel, _misfit

POINTS = [
    dict(zip("xyz", values, strict=True)) for values in product(range(8), range(8), ("a", "b", "c"))
]


def searched(merit, blocks, fails=lambda **_: False, load=None, drift=0.0):
    """The last advice, and all the settings that were measured."""
    search, readings, failed, loads = Search(Space(POINTS), seed=0), [], set(), {}
    for block in range(blocks + 1):
        evidence = Evidence(readings, failed, [loads] * bool(load))
        advice = search.advise(evidence, 4, block / blocks)
        for each in [*[0] * (block < 2), *advice.block] if block < blocks else ():
            if fails(**POINTS[each]):
                failed.add(each)
                continue
            readings.append(Reading(each, block, merit(**POINTS[each]) + drift * block, 1.0))
            loads |= {each: load(**POINTS[each])} if load else {}
    return advice, failed | {reading.setting for reading in readings}


def bowl(x, y, z):
    return -0.02 * ((x - 5) ** 2 + (y - 2) ** 2) + 0.1 * (z == "c")


@pytest.mark.parametrize("drift", [0, 0.04, -0.04])
def test_it_finds_the_top_and_its_height_whichever_way_the_machine_drifts(drift):
    advice, tried = searched(bowl, 12, drift=drift)
    assert POINTS[advice.leader] == {"x": 5, "y": 2, "z": "c"}
    assert len(tried) < len(POINTS) / 4
    assert advice.gains[advice.leader] == pytest.approx(bowl(5, 2, "c") - bowl(0, 0, "a"), abs=0.12)


def test_it_learns_where_memory_ends_and_goes_to_that_edge():
    advice, tried = searched(lambda x, y, z: 0.1 * x + 0.03 * y, 14, lambda x, y, z: x + y > 7)
    assert (POINTS[advice.leader]["x"], POINTS[advice.leader]["y"]) == (7, 0)
    far_beyond = [each for each in tried if POINTS[each]["x"] + POINTS[each]["y"] > 10]
    assert len(far_beyond) <= 5  # of 30, which promise the most


def test_the_leader_keeps_within_a_limit():
    advice, _ = searched(lambda x, y, z: 0.1 * x - 0.05 * y, 10, load=lambda x, y, z: (x + 1) / 5.5)
    assert (POINTS[advice.leader]["x"], POINTS[advice.leader]["y"]) == (4, 0)


def test_keys_without_effect_keep_their_first_values():
    advice, _ = searched(lambda x, y, z: -0.05 * (x - 3) ** 2, 14)
    assert POINTS[advice.leader] == {"x": 3, "y": 0, "z": "a"}


def test_numbers_are_neighbours_by_rank_and_words_are_one_step_from_anything():
    space = Space([{"n": 512}, {"n": 8}, {"n": 64}, {"n": 4096}, {"n": "auto"}, {}])
    assert space.steps_from(1).tolist() == [2, 0, 1, 3, 1, 1]


def test_changes_count_from_the_first_values_also_if_their_setting_is_left_out():
    settings = [{"x": 1, "y": 2}, {"x": 2, "y": 1}, {"x": 2, "y": 2}]
    assert Space(settings, [{"x": 1, "y": 1}] * 3).departures.tolist() == [1, 1, 2]


def test_the_gradient_is_that_of_the_likelihood():
    rng, space = np.random.default_rng(0), Space(POINTS)
    sample = Sample(rng.integers(len(POINTS), size=20), rng.normal(size=20), np.arange(20) // 4)
    logs = rng.normal(-1, 0.5, 10)
    value, gradient = _misfit(_Kernel(space, logs), sample)
    moved = [_misfit(_Kernel(space, logs + 1e-6 * step), sample)[0] for step in np.eye(10)]
    assert math.isfinite(value)
    assert gradient == pytest.approx((np.array(moved) - value) / 1e-6, abs=1e-3)
