"""The error rates where blocks have rounds, time is allotted, and each loading has a bias."""

import numpy as np
import pytest

from benchmarks.loadings import PAIR, SECONDS, Simulation
from orchestrator.analysis import stopping
from orchestrator.analysis.notes import notes
from orchestrator.plugin import Outcome, Runner
from orchestrator.stats.critical import anytime_t
from orchestrator.stats.rounds import fewest_loadings
from tests.support import scripted_run


def misses_of_a_coin(alpha, fewest, most):
    """Exactly, how often an interval ever misses where each block gives 1 or −1 and no noise."""
    still_in, missed = np.ones(1), 0.0
    for count in range(1, most + 1):
        still_in = np.convolve(still_in, [0.5, 0.5])  # by the number of heads
        if count >= fewest:
            means = np.linspace(-1, 1, count + 1)
            misses = np.abs(means) > anytime_t(count, alpha) * np.sqrt((1 - means**2) / (count - 1))
            missed += still_in[misses].sum()
            still_in[misses] = 0
    return missed


@pytest.mark.parametrize(
    ("noise", "bias", "precision"),
    [
        ("normal", "none", 0.02),
        ("heavy-tailed", "1%", None),
        ("sgemv-a", "10%", 0.02),
        ("process-a", "two-valued", None),
    ],
)
def test_arms_of_very_different_cost_keep_the_rate(noise, bias, precision):
    assert max(Simulation(noise, bias, precision=precision, budget_s=10).rates(40)) <= 0.05


@pytest.mark.parametrize("bias", ["two-valued baseline", "first loaded"])
def test_a_few_loadings_that_agree_by_chance_prove_nothing(bias):
    assert max(Simulation("quiet", bias, PAIR, max_blocks=10, budget_s=3).rates(300)) <= 0.05


@pytest.mark.parametrize("blocks", [3, 5])
def test_the_rate_holds_where_the_plan_allows_only_a_few(blocks):
    simulation = Simulation("quiet", "two-valued baseline", PAIR, max_blocks=blocks, budget_s=3)
    assert max(simulation.rates(200)) <= 0.05


def test_five_loadings_would_be_too_few(monkeypatch):
    monkeypatch.setattr("orchestrator.stats.rule.unseen_luck", lambda *_, **__: 0)
    monkeypatch.setattr(stopping, "fewest_loadings", lambda alpha: 5)
    simulation = Simulation("quiet", "two-valued baseline", PAIR, max_blocks=10, budget_s=3)
    assert simulation.rates(300).false_alarms > 0.05


@pytest.mark.parametrize(
    ("seconds", "plan", "advice"),
    [
        (0.006, {"max_blocks": 4}, ["plan.max_blocks."]),
        (0.006, {"budget_s": 0.24, "rounds": 2}, ["plan.budget_s."]),
        (0.006, {}, []),
        (0.006, {"max_blocks": 4, "rounds": 1}, []),
        (0.05, {"max_blocks": 4}, []),
    ],
)
def test_a_close_verdict_from_too_few_loadings_has_a_note(seconds, plan, advice):
    simulation = Simulation("quiet", "none", {"base": 0.005, "more": seconds}, **plan)
    [row] = simulation.comparisons(seed=0)
    found = [note for note in notes(simulation.run(seed=0), [row]) if note.kind == "few_loadings"]
    assert (row.verdict, [note.text.split()[-1] for note in found]) == ("slower", advice)


@pytest.mark.parametrize("alpha", [0.1, 0.05, 0.05 / 2, 0.05 / 5, 0.05 / 12])
def test_the_fewest_loadings_suffice_for_a_coin(alpha):
    assert misses_of_a_coin(alpha, fewest_loadings(alpha), most=60) <= alpha


def test_counting_rounds_as_blocks_would_fail():
    assert (
        Simulation("normal", "10%", PAIR, max_blocks=10).false_alarms_if_rounds_were_blocks(30)
        > 0.5
    )


def test_the_real_loop_gives_what_its_simulation_does():
    simulation = Simulation("sgemv-a", "1%", cases=2, precision=0.07)
    sweep, world = simulation.start(seed=3)

    class InTheWorld(Runner):
        def set_up(self, case, arms):
            sample_s = world.set_up([arm.name for arm in arms])
            return {name: Outcome(warmup=[seconds]) for name, seconds in sample_s.items()}

        def visit(self, case, arm):
            return Outcome(samples=[world.visit(arm.name)])

    runners, cases = dict.fromkeys(SECONDS, InTheWorld(sweep, None)), [{"size": 0}, {"size": 1}]
    plan = sweep.plan.model_dump()
    own = {"arms": list(SECONDS), "cases": cases, "seed": 3, "plan": plan}
    real = scripted_run(runners, clock=lambda: world.now, **own).result
    simulated = simulation.comparisons(seed=3)
    assert len({row.blocks for row in simulated}) > 1
    for own, theirs in zip(simulated, real.comparisons, strict=True):
        assert (own.blocks, own.verdict) == (theirs.blocks, theirs.verdict)
        assert (own.low, own.high) == pytest.approx((theirs.low, theirs.high))
