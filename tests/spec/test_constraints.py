"""Constraints between a backend's values, and what a dry run says of them and of work sizes."""

from pathlib import Path

import pytest

from orchestrator.errors import UsageError
from orchestrator.reports.dry_run import render_plan
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep
from orchestrator.workloads.expressions import value_of
from tests.support import default_config

VARY = {"TILE": [4, 8], "GROUP": [4, 8]}


def sweep_of(constraints=(), vary=VARY, sizes=(16,), **backend):
    Path("k.cl").write_text("TILE GROUP MOST")
    own = {"runner": "opencl", "source": "k.cl", "defines": {"MOST": 32}, **backend}
    config = default_config(
        workload="gemv",
        grid={"n": list(sizes), "k": 32},
        backends={"k": own | {"vary": vary, "constraints": constraints}},
    )
    return build_sweep(config, Origin(launch_dir=Path.cwd()))


def values_of(arms):
    return [tuple(arm.varied.values()) for arm in arms]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("ceil(a / 4) * 4 - -1", 9),
        ("1 < a < 6", False),
        ("zero == 0 or a % zero == 0", True),
        ("not (a in [5, 6] and word != 'x')", False),
        ("min(a, 2) if flag == true else 0", 2),
    ],
)
def test_an_expression_means_what_it_does_in_python(expression, value):
    assert value_of(expression, {"a": 6, "zero": 0, "word": "y", "flag": True}) == value


def test_combinations_that_break_a_constraint_are_no_arms():
    sweep = sweep_of(["TILE % GROUP == 0", "TILE * GROUP <= MOST"])
    assert values_of(sweep.arms) == [(4, 4), (8, 4)]
    assert "k:TILE=4,GROUP=8   needs TILE % GROUP == 0" in render_plan(sweep)


def test_the_limit_on_arms_counts_those_that_are_left():
    many = {"TILE": list(range(1, 51)), "GROUP": list(range(1, 51))}
    assert len(sweep_of("TILE == GROUP", many).arms) == 50
    with pytest.raises(UsageError, match="2,450 arms are too many"):
        sweep_of("TILE != GROUP", many)


def test_a_constraint_on_a_key_of_the_case_leaves_the_arm_out_of_that_case():
    sweep = sweep_of("n % TILE == 0", {"TILE": [4, 8]}, sizes=[12, 16])
    assert [case.arms or "all" for case in sweep.cases] == [("k:TILE=4",), "all"]
    assert "k:TILE=8 on m=1 n=12" in render_plan(sweep)


@pytest.mark.parametrize(
    ("constraint", "words"),
    [
        ("TILE % GRUOP == 0", "Did you mean 'GROUP'"),
        ("TILE % GROUP", "neither true nor false"),
        ("TILE = GROUP", "should be arithmetic"),
        ("TILE.real == 4", "should be arithmetic"),
        ("open('made', 'w') == 1", "should be arithmetic"),
        ("9 ** 9 ** 9 > 0", "should be arithmetic"),
        ("'a' * 99999999999 == dtype", "'a' is no number"),
        ("-" * 900 + "1 > 5", "nested too deeply"),
        ("1 / (TILE - GROUP) > 0", "from GROUP=4, TILE=4: division by zero"),
        ("TILE > 8", "no combination"),
        ("n < TILE", "no arm meets them on m=1 n=16"),
    ],
)
def test_a_bad_constraint_is_refused(constraint, words):
    with pytest.raises(UsageError, match=rf"^backends\.k\.constraints.*{words}"):
        sweep_of(constraint)


def test_a_dry_run_computes_the_work_sizes_and_names_the_arms_that_will_fail():
    sizes = {"global_size": ["n * 8 / TILE", "m"], "local_size": ["GROUP", 1]}
    plan = render_plan(sweep_of(sizes=[12], **sizes))
    sound, doomed = plan.split("Launches: 3")[1].split("Bound to fail: 1")
    assert "k:TILE=4,GROUP=8   global_size 24 × 1, local_size 8 × 1" in sound
    assert "k:TILE=8,GROUP=8   global_size [12, 1] must be a multiple" in doomed
    assert "global_size needs rows from the inputs" in render_plan(sweep_of(global_size="rows"))
