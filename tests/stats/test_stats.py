import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from orchestrator.stats.critical import anytime_t, log_e_value, single_look_t
from orchestrator.stats.drift import carry_over_pct, drift_pct, gain_pct
from orchestrator.stats.interval import LogInterval, mean_interval, unpaired_interval
from orchestrator.stats.moments import Moments
from orchestrator.stats.overall import Estimate, overall_interval
from orchestrator.stats.rule import Rule

RULE = Rule(alpha=0.05, margin=0.02, min_blocks=5, max_blocks=200)


def between(low, high):
    return LogInterval(math.log(low * high) / 2, math.log(high / low) / 2)


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.floats(-10, 10), min_size=2, max_size=50))
def test_running_moments_match_numpy(values):
    moments = Moments.of(values)
    assert moments.mean == pytest.approx(np.mean(values), abs=1e-9)
    assert moments.variance == pytest.approx(np.var(values, ddof=1), abs=1e-9)


@pytest.mark.parametrize("count", [3, 10])
def test_the_e_value_averages_one_under_the_null(count):
    mean = stats.t(count - 1).expect(lambda t: math.exp(log_e_value(t, count)))
    assert mean == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("count", [3, 6, 50, 100_000])
def test_the_critical_t_is_where_the_evidence_reaches_one_over_alpha(count):
    t = anytime_t(count, 0.05)
    assert math.exp(log_e_value(t, count)) == pytest.approx(20, rel=1e-5)
    assert t > single_look_t(count - 1, 0.05)


@pytest.mark.parametrize(("count", "single_look"), [(1, True), (1, False), (2, False)])
def test_too_few_blocks_bound_nothing(count, single_look):
    interval = mean_interval(Moments.of([0.7] * count), 0.05, single_look=single_look)
    assert interval.bounds == (None, None)
    assert RULE.verdict(interval) == "undecided"


def test_a_single_look_is_students_interval():
    logs = [0.1, 0.14, 0.08, 0.12, 0.2, 0.05]
    expected = stats.ttest_1samp(logs, 0).confidence_interval(0.99)
    bounds = mean_interval(Moments.of(logs), 0.01, single_look=True).bounds
    assert bounds == pytest.approx(np.exp(expected))


def test_the_unpaired_interval_is_welchs():
    first, second = [0.1, 0.3, 0.2, 0.25], [0.0, 0.02, -0.01, 0.03, 0.01]
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval(0.95)
    bounds = unpaired_interval(Moments.of(first), Moments.of(second), 0.05).bounds
    assert bounds == pytest.approx(np.exp(expected))


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.99, 1.01, "same"),
        (1.005, 1.019, "same"),
        (1.001, 1.2, "faster"),
        (0.8, 0.999, "slower"),
        (1.001, 1.03, "undecided"),
        (0.9, 1.5, "undecided"),
        (0.9801, 1.0, "undecided"),
    ],
)
def test_verdicts(low, high, verdict):
    assert RULE.verdict(between(low, high)) == verdict


def test_precision_keeps_a_decided_comparison_going():
    precise = Rule(0.05, 0.02, 5, 200, precision=0.01)
    assert RULE.is_settled(between(1.5, 2))
    assert not precise.is_settled(between(1.5, 2))
    assert precise.is_settled(between(1.99, 2.01))


def test_the_guess_at_blocks_is_the_first_count_that_would_decide():
    logs = Moments.of([0.05 + 0.1 * (-1) ** i for i in range(10)])
    needed = RULE.blocks_needed(logs)

    def width(count):
        return anytime_t(count, 0.05) * math.sqrt(logs.variance / count)

    assert width(needed) < logs.mean <= width(needed - 1)


def test_drift_and_gain_are_the_classic_brackets():
    assert drift_pct([math.log(20), math.log(21)]) == pytest.approx(5)
    assert drift_pct([1.0]) is None
    assert gain_pct([math.log(20 / 15)]) == pytest.approx(25)


def test_carry_over_names_the_predecessor_that_hurts():
    rng = np.random.default_rng(0)
    before = rng.choice(["hot", "cool"], 80).tolist()
    jobs = [(arm, rng.normal(0, 0.01) + (math.log(1.1) if arm == "hot" else 0)) for arm in before]
    assert carry_over_pct(jobs, 0.05, 0.02) == {"hot": pytest.approx(10, abs=1)}
    assert carry_over_pct([(arm, rng.normal(0, 0.1)) for arm in before], 0.05, 0.02) == {}


@pytest.mark.parametrize("single_look", [True, False])
def test_cases_that_share_their_luck_are_together_no_surer_than_one(single_look):
    each = Estimate(0.1, 0.01, 12)
    one = overall_interval([each], 0.05, 1, single_look=single_look)
    apart = overall_interval([each] * 6, 0.05, 6, single_look=single_look)
    alike = overall_interval([each] * 6, 0.05, 6, single_look=single_look, are_independent=False)
    assert apart.half_width < one.half_width <= alike.half_width
