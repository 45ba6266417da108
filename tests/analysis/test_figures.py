"""The roofline's share, from scripted readings."""

import pytest

from orchestrator.runners.outcome import Outcome
from tests.support import scripted_run

PEAKS = {"peak_gb_per_sec": 20, "peak_gflops": 100}
PLAN = {"order": "random", "min_blocks": 4, "max_blocks": 4}


def figures_of(script):
    return {row.arm: row.figures for row in scripted_run(script, plan=PLAN).result.measurements}


@pytest.mark.parametrize(
    ("facts", "share"),
    [
        ({"bytes": 1e7, "flops": 1e6}, 50),
        ({"bytes": 1e8, "warm_bytes": 9e7, "flops": 1e6}, 50),
        ({"bytes": 1e6, "flops": 8e7}, 80),
        ({"bytes": 1e6, "flops": 2e8, "peak_int8_gops": 400}, 50),
    ],
)
def test_an_arm_is_held_to_its_own_arithmetic_and_to_what_it_reads_from_memory(facts, share):
    def script(case, arm):
        return Outcome(samples=[1e-3], facts=PEAKS | (facts if arm == "a" else {"flops": 1e7}))

    figures = figures_of(script)
    assert figures["a"]["roofline_pct"] == pytest.approx(share)
    assert figures["b"]["roofline_pct"] == pytest.approx(10)


def test_the_arms_of_a_case_share_a_ceiling_that_a_stall_does_not_lower():
    readings = iter([29, 31, 5, 5, 30, 30, 50, 50])

    def script(case, arm):
        return Outcome(samples=[1e-3], facts={"bytes": 1e6, "peak_gb_per_sec": next(readings)})

    assert [each["peak_gb_per_sec"] for each in figures_of(script).values()] == [35, 35]
