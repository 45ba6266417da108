"""Best sets and overall speedups."""

import math
import random
from statistics import fmean

import pytest
from scipy.stats import gamma

from orchestrator.analysis.allotment import arms_due
from orchestrator.analysis.blocks import Block, Visit
from orchestrator.analysis.comparisons import compare
from orchestrator.analysis.overall import Contest, over_all
from orchestrator.analysis.question import Question
from orchestrator.analysis.rankings import rank
from orchestrator.analysis.stopping import is_finished
from orchestrator.analysis.tally import Tally
from orchestrator.journal.manifest import describe_run
from orchestrator.runners.interface import Identity
from orchestrator.runners.outcome import Outcome
from orchestrator.stats.overall import fisher_limit
from tests.support import scripted_run, scripted_sweep

SWEEPS = 60


def sweeps(costs, case_count, **plan):
    """Tallies that the real stopping rule ended, in which settled arms left the blocks."""
    cases = [{"n": n} for n in range(case_count)]
    sweep = scripted_sweep(list(costs), cases, plan={"rounds": 2, "max_blocks": 16} | plan)
    manifest = describe_run(sweep, dict.fromkeys(costs, Identity()), {}, {"host": "h"}, [])
    noise = random.Random(1)
    for _ in range(SWEEPS):
        tally = Tally(manifest)
        for number, case in enumerate(tally.cases.values()):
            while not is_finished(case, manifest):
                spread = 0.02 * (1 + number % 3)
                drawn = {arm: noise.gauss(costs[arm], spread) for arm in arms_due(case, manifest)}
                visits = {(a, case.main): [Visit(c, 0, 1, {}, 0, None)] for a, c in drawn.items()}
                case.blocks.append(Block(visits))
        yield tally


def overall_of(tally):
    return over_all([Contest(c.case.params, c, tally.manifest) for c in tally.cases.values()])


@pytest.mark.parametrize(
    ("costs", "case_count", "plan"),
    [
        ({"a": 0, "best": 0, "c": 0, "d": 0}, 2, {"margin": 0}),
        ({"a": 0, "b": -0.2, "best": -0.205, "d": -0.02}, 3, {"margin": 0}),
        # Stopping at the first verdict flatters every case, and in the same direction.
        ({"a": 0, "best": -0.06}, 12, {}),
        ({"a": 0, "b": -0.1, "best": -0.1}, 3, {"min_blocks": 6, "max_blocks": 6, "margin": 0}),
    ],
)
def test_best_sets_hold_the_best_and_overall_intervals_the_truth(costs, case_count, plan):
    lost_on_a_case = lost_overall = missed = 0
    for tally in sweeps(costs, case_count, **plan):
        rankings = [row for case in tally.cases.values() for row in rank(case, tally.manifest)]
        overall, [ranking] = overall_of(tally)
        assert (len(rankings), len(overall)) == (case_count, len(costs) - 1)
        lost_on_a_case += any("best" not in row.best for row in rankings)
        lost_overall += "best" not in ranking.best
        missed += any(not row.low < math.exp(-costs[row.arm]) < row.high for row in overall)
    assert max(lost_on_a_case, lost_overall, missed) <= 0.05 * SWEEPS


def test_the_intervals_of_all_pairs_hold_together_though_other_pairs_stopped_the_sweep():
    costs = {"a": 0, "b": -0.05, "c": -0.05, "d": -0.1}
    missed_on_a_case = missed_overall = 0
    for whole in sweeps(costs, 2):
        view = Question(pairs=True).scope_of([(whole.manifest, {})]).view_of(whole.manifest, {})
        tally = Tally(view.manifest, view=view)
        for key, case in tally.cases.items():
            case.blocks = whole.cases[key].blocks
        rows = [row for case in tally.cases.values() for row in compare(case, tally)]
        contests = [Contest(c.case.params, c, tally.manifest) for c in tally.cases.values()]
        overall, _ = over_all(contests, [view])
        assert (len(rows), len(overall)) == (12, 6)

        def misses(row):
            return (
                row.low and not row.low < math.exp(costs[row.baseline] - costs[row.arm]) < row.high
            )

        missed_on_a_case += any(map(misses, rows))
        missed_overall += any(map(misses, overall))
    assert max(missed_on_a_case, missed_overall) <= 0.05 * SWEEPS


@pytest.mark.parametrize("count", [2, 3, 12, 1000])
@pytest.mark.parametrize("alpha", [0.025, 1e-5])
def test_fishers_limit_is_close_and_hardly_ever_too_low(count, alpha):
    assert 0.998 < fisher_limit(count, alpha) / gamma.isf(alpha, count) < 1.05


def noisy_run(times, case_count, **plan):
    noise = random.Random(2)

    def script(case, arm):
        time = times[arm](case["n"]) if callable(times[arm]) else times[arm]
        return time * noise.lognormvariate(0, 0.03) if time else Outcome(status="hang", cause="")

    cases = [{"n": n} for n in range(case_count)]
    return scripted_run(script, arms=list(times), cases=cases, plan=plan).result


def test_twelve_cases_together_are_narrower_and_tell_closer_arms_apart_than_each():
    result = noisy_run({"a": 1, "b": 0.5, "c": 0.53}, 12, min_blocks=10)
    for overall in result.overall:
        own = [row for row in result.comparisons if row.arm == overall.arm]
        assert math.log(overall.speedup) == pytest.approx(fmean(math.log(r.speedup) for r in own))
        assert overall.high / overall.low < min(row.high / row.low for row in own)
    assert all("a" not in row.best for row in result.rankings)
    assert any(len(row.best) == 2 for row in result.rankings)
    assert result.overall_rankings[0].best == ["b"]


def test_with_one_case_the_overall_row_is_that_cases_own():
    result = noisy_run({"a": 1, "b": 0.5, "c": 0.7}, 1)
    for overall, own in zip(result.overall, result.comparisons, strict=True):
        assert (overall.low, overall.high) == pytest.approx((own.low, own.high))


def test_cases_where_either_side_failed_are_named_as_left_out():
    result = noisy_run({"a": lambda n: n != 0, "b": lambda n: 0.5 * (n != 1), "c": 2}, 4)
    left_out = {row.arm: (row.baseline, row.cases, row.left_out) for row in result.overall}
    assert left_out == {"b": ("a", 2, [{"n": 0}, {"n": 1}]), "c": ("a", 3, [{"n": 0}])}
    assert [row.order for row in result.rankings[:2]] == [["b", "c"], ["a", "c"]]


@pytest.mark.parametrize(
    ("on_first_case", "verdict", "best"),
    [
        ({"b": "wrong_result"}, "failed", []),
        ({"b": "runtime_error"}, "failed", []),
        ({"a": "runtime_error", "b": "wrong_result"}, "failed", []),
        ({"b": "unsupported"}, "faster", [["b"]]),
        ({"a": "out_of_memory", "b": "out_of_memory"}, "faster", [["b"]]),
    ],
)
def test_an_arm_that_fails_on_one_case_does_not_win_overall(on_first_case, verdict, best):
    def script(case, arm):
        if case["n"] == 0 and arm in on_first_case:
            return Outcome(on_first_case[arm], "it did")
        return {"a": 1.0, "b": 0.5}[arm]

    result = scripted_run(script, cases=[{"n": n} for n in range(3)]).result
    [row] = result.overall
    assert (row.verdict, row.speedup, row.left_out) == (verdict, pytest.approx(2), [{"n": 0}])
    assert [ranking.best for ranking in result.overall_rankings] == best


def test_arms_that_were_not_interleaved_get_an_order_and_no_best_set():
    result = noisy_run({"a": 1, "b": 0.5}, 2, order="sequential")
    rankings = [*result.rankings, *result.overall_rankings]
    assert [(row.order, row.best) for row in rankings] == 3 * [(["b", "a"], [])]
    assert [(row.verdict, row.low) for row in result.overall] == [("unpaired", None)]


def test_a_few_loadings_bound_the_overall_speedup_no_better_than_their_case():
    tally = next(sweeps({"a": 0, "b": -0.08}, 1, min_blocks=5, max_blocks=5))
    [row], _ = overall_of(tally)
    assert (row.verdict, row.high / row.speedup) == ("undecided", pytest.approx(1.15))


def test_one_case_with_too_few_blocks_does_not_tie_every_arm():
    tally = next(sweeps({"a": 0, "best": -1, "c": 1}, 4))
    thin = next(iter(tally.cases.values()))
    blocks = thin.blocks[:2]
    thin.restart()
    thin.blocks += blocks
    _, [ranking] = overall_of(tally)
    assert (ranking.best, ranking.left_out) == (["best"], [thin.case.params])
