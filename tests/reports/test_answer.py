import random

import pytest

from orchestrator.analysis.result import Measurement
from orchestrator.reports.answer import answer
from orchestrator.reports.formatting import quantity
from orchestrator.runners.outcome import Outcome
from tests.support import scripted_run


def answer_to(plan=None, **times):
    """Each arm has a time for each case, and None for a hang. Intervals are left out."""
    noise = random.Random(1)

    def script(case, arm):
        if (time := times[arm][case["n"]]) is None:
            return Outcome(status="hang", cause="stuck")
        size = {"peak_memory_bytes": [2**20 / time]}
        return Outcome(samples=[time * noise.lognormvariate(0, 1e-5)], series=size)

    cases = [{"n": n} for n in range(len(times["a"]))]
    result = scripted_run(script, arms=list(times), cases=cases, plan=plan or {}).result
    return " ".join(answer(result))


@pytest.mark.parametrize(
    ("times", "text"),
    [
        ({"a": [1], "b": [0.5]}, "b is 2.00× as fast as a (interval 2.00–2.00)."),
        ({"a": [1], "b": [1.85]}, "b takes 1.85× as long as a (interval 1.85–1.85)."),
        (
            {"a": [1], "b": [1.01]},
            "b takes 1.010× as long as a (interval 1.010–1.010), which is the same to within 2%.",
        ),
        ({"a": [1], "b": [None]}, "a takes 1.00 s. b failed (hang)."),
        (
            {"a": [1, 1], "b": [None, None]},
            "2 values were measured, and no case has two arms to compare. "
            "b failed on every case (hang).",
        ),
        (
            {"a": [1, 1, 1], "b": [0.25, 0.25, 2]},
            "Over 3 cases, b is 2.00× as fast as a (interval 2.00–2.00). "
            "Case by case, it is faster on 2 and slower on 1.",
        ),
        (
            {"a": [1], "b": [2], "c": [3]},
            "a is the fastest. b takes 2.00× as long as a (interval 2.00–2.00).",
        ),
        (
            {"a": [1], "b": [0.5], "c": [0.25]},
            "c is the fastest. c is 4.00× as fast as a (interval 4.00–4.00). "
            "It is 2.00× as fast as the runner-up, b (interval 2.00–2.00).",
        ),
        (
            {"a": [1], "b": [0.501], "c": [0.5]},
            "c and b are the fastest: the data do not tell them apart. c is 2.00× as fast as a "
            "(interval 2.00–2.00). b is 2.00× as fast as a (interval 2.00–2.00).",
        ),
        (
            {"a": [1, 1], "b": [0.125, 0.5], "c": [1, 0.25], "d": [None, 1]},
            "b is the fastest overall, of the 3 arms that worked on every case. Over 2 cases, b is "
            "4.00× as fast as a (interval 4.00–4.00). It is 2.00× as fast as the runner-up, c "
            "(interval 2.00–2.00). On 1 case, another arm leads: c on 1. "
            "d failed on 1 of 2 cases (hang).",
        ),
        (
            {"a": [1, 1], "b": [0.5, None]},
            "b is 2.00× as fast as a (interval 2.00–2.00), but only where it worked. That leaves "
            "out [n=1], where an arm failed or had too few blocks. "
            "b failed on 1 of 2 cases (hang).",
        ),
    ],
)
def test_the_answer(times, text):
    assert answer_to(**times) == text


def test_an_arm_that_is_unbeaten_only_for_its_noise_is_not_called_the_fastest():
    noise, times = random.Random(1), {"a": (1, 0), "b": (0.5, 0), "c": (3, 3)}

    def script(_, arm):
        return times[arm][0] * noise.lognormvariate(0, times[arm][1] + 1e-5)

    result = scripted_run(script, arms=list(times), plan={"max_blocks": 6}).result
    assert answer(result)[0] == "b leads, but the data do not yet rule out c as the fastest."


def test_arms_that_were_not_interleaved_get_no_crown():
    text = answer_to({"order": "sequential"}, a=[1], b=[0.5], c=[2])
    assert "fastest" not in text
    assert "drift may explain it" in text


def test_memory_has_words_and_a_unit_of_its_own():
    text = answer_to({"metrics": ["seconds", "peak_memory_bytes"]}, a=[1], b=[0.5])
    assert "b has 2.00× the memory of a" in text
    row = {"case": {}, "arm": "a", "metric": "m", "better": "lower", "status": "ok"}
    assert quantity(Measurement(**row, unit="B", value=3 * 2**20)) == "3.00 MiB"
