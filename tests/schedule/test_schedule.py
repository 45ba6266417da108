import random
from collections import Counter
from dataclasses import dataclass
from itertools import count, repeat
from random import Random

import pytest

from orchestrator.schedule.blocks import group_order, job_count_range, slots
from orchestrator.schedule.order import interleaved_block
from orchestrator.schedule.sampling import Sampling
from orchestrator.schedule.turns import long_turns, turns
from tests.support import scripted_sweep


def orders(sweep, blocks):
    return [
        "".join(slot.arm for slot in slots(sweep, sweep.cases[0], b, {})) for b in range(blocks)
    ]


@pytest.mark.parametrize("arms", ["a", "ab", "abc", "abcdefgh"])
def test_an_abba_block_is_a_shuffle_and_its_mirror(arms):
    blocks = orders(scripted_sweep(arms), 20)
    assert blocks[0].startswith("a")
    for block in blocks:
        assert block == block[::-1]
        assert sorted(block[: len(arms)]) == list(arms)


def test_every_shuffle_is_equally_likely():
    counts = Counter(orders(scripted_sweep("abc", plan={"order": "random"}), 3000))
    assert len(counts) == 6
    assert all(430 < n < 570 for n in counts.values())


def test_the_baseline_opens_only_the_first_block_for_sure():
    def openers(block):
        return {
            interleaved_block("abba", {"a": 1, "b": 1}, block, random.Random(s))[0].arm
            for s in range(20)
        }

    assert (openers(0), openers(1)) == ({"a"}, {"a", "b"})


def test_sequential_is_all_a_then_all_b():
    sweep = scripted_sweep("abc", plan={"order": "sequential", "min_blocks": 3})
    assert orders(sweep, 1) == ["aaabbbccc"]


def test_the_seed_fixes_the_order_on_every_machine_and_release():
    sweep = scripted_sweep("abc", cases=[{"size": size} for size in range(5)], seed=7)
    assert orders(sweep, 4) == ["abccba", "bcaacb", "abccba", "bcaacb"]
    assert [case.params["size"] for [case] in group_order(sweep)] == [0, 1, 4, 3, 2]
    assert orders(scripted_sweep("abc", seed=8), 4) != orders(sweep, 4)


@pytest.mark.parametrize(
    ("arms", "plan", "expected"),
    [
        ("abc", {}, (30, 1200)),
        ("abc", {"order": "random", "max_blocks": 10}, (15, 30)),
        ("abc", {"order": "sequential"}, (15, 15)),
        ("ab", {"max_blocks": 1}, (4, 4)),
        ("a", {}, (10, 10)),
        ("a", {"precision": 0.01}, (10, 400)),
    ],
)
def test_fewest_and_most_jobs(arms, plan, expected):
    assert job_count_range(scripted_sweep(arms, plan=plan)) == expected


@dataclass
class Contender:
    name: str
    block_s: float
    blocks_needed: int
    block_count: int = 0

    @property
    def spent_s(self):
        return self.block_count * self.block_s

    @property
    def is_finished(self):
        return self.block_count >= self.blocks_needed


def play(cases, budget_s, take_turns=turns):
    played = ""
    for case in take_turns(cases, budget_s):
        case.block_count += 1
        played += case.name
    return played


def test_every_case_gets_a_block_before_any_is_refined():
    cases = [Contender("x", 1, 8), Contender("y", 1, 2), Contender("z", 1, 7)]
    assert play(cases, None) == "xyz" + "xxxxx" + "y" + "zzzzz" + "xx" + "z"


def test_a_slow_case_cannot_take_the_others_budget():
    slow, quick = Contender("s", 10, 1000), Contender("q", 1, 1000)
    play([slow, quick], budget_s=100)
    assert slow.spent_s <= 60
    assert quick.spent_s >= 40
    assert slow.spent_s + quick.spent_s == 100


def test_the_close_race_inherits_what_decided_cases_leave():
    decided, close = Contender("d", 1, 5), Contender("c", 1, 1000)
    play([decided, close], budget_s=100)
    assert (decided.block_count, close.block_count) == (5, 95)


def test_no_block_starts_after_the_budget():
    assert play([Contender(name, 10, 5) for name in "xyz"], budget_s=15) == "xy"


def test_long_turns_change_case_as_seldom_as_they_can():
    cases = [Contender("x", 1, 8), Contender("y", 1, 2), Contender("z", 1, 7)]
    assert play(cases, None, long_turns) == 8 * "x" + 2 * "y" + 7 * "z"


def test_long_turns_leave_time_for_every_first_block():
    cases = [Contender("x", 1, 999), *(Contender(name, 2, 999) for name in "yz")]
    assert {*play(cases, 6, long_turns)} == {*"xyz"}


@pytest.mark.parametrize("names", ["dsq", "sqd", "qds"])
def test_long_turns_share_what_decided_cases_leave(names):
    cases = {"d": Contender("d", 1, 5), "s": Contender("s", 4, 999), "q": Contender("q", 1, 999)}
    play([cases[name] for name in names], 125, long_turns)
    assert [cases[name].spent_s for name in "dsq"] == pytest.approx([5, 60, 60], abs=6)
    assert 125 <= sum(case.spent_s for case in cases.values()) < 125 + 4


def test_after_a_resume_long_turns_go_to_those_that_have_had_none():
    cases = [Contender("x", 1, 999, 50), Contender("y", 1, 999, 10), Contender("z", 1, 999, 1)]
    play(cases, 120, long_turns)
    assert [case.spent_s for case in cases] == pytest.approx([50, 35, 35], abs=1)


class Machine:
    def __init__(self, timings):
        self._timings = iter(timings)
        self.now = 0.0

    def take(self):
        seconds = next(self._timings)
        self.now += seconds
        return seconds

    def warm_up(self, warmup):
        return Sampling(warmup, 1, 0).warm_up(self.take, lambda: self.now)


@pytest.mark.parametrize("warmup", [0, 3])
def test_a_fixed_warm_up_is_exact(warmup):
    assert Machine(repeat(1.0)).warm_up(warmup) == [1.0] * warmup


def test_auto_warm_up_lasts_while_timings_fall():
    assert Machine(repeat(0.02)).warm_up("auto") == [0.02, 0.02]
    ramp = Machine(0.005 * (1 + 2 * 0.8**i) for i in count()).warm_up("auto")
    assert ramp[-1] < 0.005 * 1.02
    assert len(ramp) < 60


@pytest.mark.parametrize("noise", [0, 0.002])
def test_auto_warm_up_outlasts_a_ramp_of_under_one_percent_a_step(noise):
    random = Random(1)
    ramp = (0.013 - 0.0001 * min(step, 30) for step in count())
    taken = Machine(seconds * random.gauss(1, noise) for seconds in ramp).warm_up("auto")
    assert 30 <= len(taken) < 100


@pytest.mark.parametrize("noise", [0.001, 0.02])
def test_auto_warm_up_of_a_steady_arm_stays_short(noise):
    random = Random(1)
    machine = Machine(0.006 * random.gauss(1, noise) for _ in count())
    assert sum(len(machine.warm_up("auto")) for _ in range(500)) / 500 < 3.5


def test_auto_warm_up_gives_up_after_a_second():
    assert len(Machine(0.4 * 0.9**i for i in count()).warm_up("auto")) == 3


@pytest.mark.parametrize(("samples", "min_time_s", "taken"), [(5, 0.5, 5), (2, 1.1, 5)])
def test_a_job_takes_enough_samples_for_long_enough(samples, min_time_s, taken):
    machine = Machine(repeat(0.25))
    assert len(Sampling(0, samples, min_time_s).measure(machine.take, lambda: machine.now)) == taken
