"""plan.search in the real loop: few arms are tried, and the leader's gain is not luck."""

import json
import math
import random
from collections import Counter
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean

import pytest

from benchmarks.spaces import SHAPES, Shape, Trial
from orchestrator.analysis.stored import read_stored
from orchestrator.reports.search import search_answer
from orchestrator.runners.outcome import Outcome
from orchestrator.tracking.runs import record_of
from tests.support import call_cli, read_journal, read_json, scripted_run, write_sweep

ARMS = [("k", {"x": x, "y": y}) for x, y in product(range(6), range(6))]


def values_of(arm):
    return [int(item[2:]) for item in arm.partition(":")[2].split(",")]


def bowl(_, arm):
    x, y = values_of(arm)
    return 1 + 0.1 * (x - 4) ** 2 + 0.1 * (y - 1) ** 2


def search(script, path="run", seed=1, cases=({"size": 1},), **plan):
    rng = random.Random(seed)

    def noisy(case, arm):
        outcome = script(case, arm)
        return outcome if isinstance(outcome, Outcome) else outcome * rng.lognormvariate(0, 0.01)

    plan = {"search": True, "order": "random", "max_blocks": 6, "budget_s": None} | plan
    return scripted_run(noisy, path, arms=ARMS, seed=seed, cases=cases, plan=plan).result


def test_the_leader_is_confirmed_on_fresh_blocks_with_all_of_alpha():
    result = search(bowl)
    [row], tuning, jobs = result.comparisons, result.tuning, read_journal("run")
    assert (tuning.arm, tuning.settings, tuning.verdict) == (row.arm, {"x": 4, "y": 1}, "faster")
    assert (row.alpha, row.blocks) == (0.05, 5)
    assert tuning.low < 2.7 < tuning.high
    [start] = (job["block"] for job in jobs if "race_step" in job)
    fresh = Counter(job["arm"] for job in jobs if job["block"] >= start)
    assert fresh == {row.baseline: 5, row.arm: 5}
    assert {row.arm for row in result.measurements} == {job["arm"] for job in jobs}
    assert len(result.measurements) < len(ARMS)
    assert result.rankings == []  # it cannot say that the untried arms are beaten


def test_the_leader_among_equals_shows_no_gain_and_the_baseline_is_kept():
    """Which arms are tried may differ with the CPU's rounding, so the bounds are 4 errors away."""
    hoped, kept = [], 0
    for seed in range(8):
        rng = random.Random(-seed)
        result = search(lambda *_, rng=rng: rng.lognormvariate(0, 0.1), f"run{seed}", seed)
        tuning, jobs = result.tuning, read_journal(f"run{seed}")
        [start] = (job["block"] for job in jobs if "race_step" in job)
        fresh = {tuning.baseline: [], tuning.leader: []}
        for job in (job for job in jobs if job["block"] >= start):
            fresh[job["arm"]] += job["samples"]
        theirs, own = map(geometric_mean, fresh.values())
        assert tuning.speedup == pytest.approx(theirs / own)
        hoped.append(-math.log(min(row.value for row in result.measurements)))
        kept += tuning.arm == tuning.baseline
    assert fmean(hoped) > 0.05
    assert kept >= 6


def test_a_scripted_search_does_not_depend_on_the_real_clock():
    journals = []
    for path in ("first", "second"):
        search(lambda *_: 1.0, path)
        journals.append([(job["arm"], job["elapsed_s"]) for job in read_journal(path)])
    assert journals[0] == journals[1]


def test_an_arm_beyond_a_limit_or_without_its_reading_never_wins():
    def script(case, arm):
        x, _ = values_of(arm)
        series = {"peak_memory_bytes": [100.0 * (x + 1)]} if x != 2 else {}
        return Outcome(samples=[bowl(case, arm)], series=series)

    tuning = search(script, limits={"peak_memory_bytes": 350}, max_blocks=8).tuning
    assert tuning.settings == {"x": 1, "y": 1}
    assert {values_of(arm)[0] for arm in tuning.beyond_limits} >= {2, 3}


def test_a_slower_leader_is_the_answer_if_the_baseline_is_beyond_a_limit():
    def script(case, arm):
        is_baseline = values_of(arm) == [0, 0]
        series = {"peak_memory_bytes": [400.0 if is_baseline else 100.0]}
        return Outcome(samples=[bowl(case, arm) / (1 + 99 * is_baseline)], series=series)

    result = search(script, limits={"peak_memory_bytes": 350}, max_blocks=8)
    assert (result.tuning.verdict, result.tuning.arm) == ("slower", result.tuning.leader)
    assert "A longer search may find" in " ".join(search_answer(result))


def test_a_leader_that_fails_gives_way_to_the_next_which_starts_afresh():
    def leaders():
        return [job["race_step"]["leader"] for job in read_journal("run") if "race_step" in job]

    def script(case, arm):
        return Outcome("runtime_error", "crashed") if arm in leaders()[:1] else bowl(case, arm)

    result = search(script)
    first, second = leaders()
    assert (first, result.tuning.arm) == ("k:x=4,y=1", second)
    assert [(row.arm, row.blocks) for row in result.comparisons] == [(second, 5)]


def test_a_baseline_that_does_not_fit_is_replaced_without_a_gain():
    too_large = Outcome("out_of_memory", "no room")
    result = search(lambda case, arm: too_large if values_of(arm)[0] < 2 else bowl(case, arm))
    assert (result.tuning.settings, result.tuning.speedup) == ({"x": 4, "y": 1}, None)
    failures = Counter(job["arm"] for job in read_journal("run") if job["status"] != "ok")
    assert failures.pop("k:x=0,y=0") == 2
    assert set(failures.values()) == {1}  # only the baseline is worth a retry


def test_it_ends_when_nothing_works():
    result = search(lambda *_: Outcome("load_error", "no"))
    assert (result.tuning.arm, len(result.measurements)) == (None, len(ARMS))


def test_each_case_gets_its_own_winner():
    def script(case, arm):
        return 1 + 0.2 * math.dist(values_of(arm), (case["size"], 0))

    result = search(script, cases=({"size": 2}, {"size": 5}))
    assert [own.settings for own in result.tunings] == [{"x": 2, "y": 0}, {"x": 5, "y": 0}]
    assert (result.tuning, {row.alpha for row in result.comparisons}) == (None, {0.025})


@pytest.mark.parametrize("jobs", [2, 11, 36])
def test_it_goes_on_after_an_interruption(jobs):
    left = iter(range(jobs, -1, -1))

    def script(case, arm):
        if next(left) == 0:
            raise KeyboardInterrupt
        return bowl(case, arm)

    with pytest.raises(KeyboardInterrupt):
        search(script)
    result = search(bowl)
    assert (result.tuning.settings, result.comparisons[0].blocks) == ({"x": 4, "y": 1}, 5)


def test_search_and_confirmation_keep_to_the_budget():
    trial = Trial(SHAPES["cpu server"], "an idle machine", 0)
    tuning, spent_s = trial.search(300)
    assert 250 < spent_s <= 301
    assert tuning.low is not None


def test_a_block_of_the_search_ends_early_when_its_time_is_up():
    trial = Trial(Shape({"x": range(30)}, lambda _: lambda x: 40.0), "an idle machine", 0)
    _, spent_s = trial.search(30)
    assert spent_s < 80  # the first block has three arms


def test_a_sweep_of_commands_from_config_to_reports(capsys):
    argv = """sh -c 'echo "{\\"seconds\\": [$((10 + ({x} - 3) * ({x} - 3) + {y}))]}"'"""
    backends = {"it": {"runner": "command", "argv": argv, "timing": "reported"}}
    plan = {"search": True, "max_blocks": 6, "order": "random", "samples": 1, "warmup": 0}
    vary = {"x": [0, 1, 2, 3, 4], "y": [0, 1, 2]}
    sweep = write_sweep(backends=backends, vary=vary, plan=plan | {"min_time_s": 0})
    status, out, err = call_cli(capsys, *sweep, "hydra.run.dir=run")
    assert status == 0, err
    assert "is 1.90× as fast as it:x=0,y=0" in " ".join(out.split())
    assert "++vary.x=3 ++vary.y=0" in out
    assert read_json("run/result.json")["tuning"]["settings"] == {"x": 3, "y": 0}

    parent = record_of(read_stored(Path("run"))).parent
    assert parent.tags["tuning.arm"] == "it:x=3,y=0"
    assert parent.metrics["tuning.speedup"] == pytest.approx(1.9)

    status, out, _ = call_cli(capsys, "report", "run", "--only", "x=3", "--format", "json")
    assert {row["varied"]["x"] for row in json.loads(out)["measurements"][1:]} == {3}
    status, _, err = call_cli(capsys, "report", "run", "--pairs")
    assert (status, "only its leader" in err) == (2, True)
    assert "Search: tried" in call_cli(capsys, "report", "run/result.json")[1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["plan.search=true", "plan.race=true"], "Keep one of them"),
        (["plan.search=true", "plan=sequential"], "interleaved blocks"),
        (["plan.limits.seconds=1"], "plan.search=true"),
        (["plan.search=true", "plan.limits.seconds=0"], "plan.limits.seconds"),
    ],
)
def test_plans_that_cannot_search_are_refused(capsys, keys, message):
    status, _, err = call_cli(capsys, "ab", "true", "true", *keys)
    assert (status, message in err) == (2, True), err
