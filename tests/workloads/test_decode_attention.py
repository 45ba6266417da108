"""The decode attention workload, its stages, and the export of a run as four arm files."""

import json
import math
import shlex
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

from orchestrator.cli.main import main
from orchestrator.runners.outcome import Outcome
from orchestrator.system.instructions import has_sixteen_lanes
from orchestrator.workloads.decode_attention.reference import AttentionCase, problem
from tests.support import call_cli, read_journal, read_json, scripted_run

HEADS = ["grid.query_heads=8", "grid.kv_heads=2", "cache=warm"]
QUICK = ["plan.warmup=1", "plan.min_time_s=0", "tracking.enabled=false", "hydra.run.dir=run"]
STAGES = ["score", "softmax", "value"]


def test_the_reference_is_attention_over_the_window():
    case = AttentionCase(
        tokens=9, cache_capacity=12, window=4, query_heads=4, kv_heads=2, head_dimension=8
    )
    made = problem(np.random.default_rng(0), case)
    query, keys, values = (made.inputs[n].astype(float) for n in ("query", "keys", "values"))
    for head, (own, expected) in enumerate(
        zip(query.reshape(4, 8), made.expected.reshape(4, 8), strict=True)
    ):
        weights = {t: math.exp(own @ keys[head // 2, t] / math.sqrt(8)) for t in range(5, 9)}
        mixed = sum(weight * values[head // 2, t] for t, weight in weights.items())
        np.testing.assert_allclose(expected, mixed / sum(weights.values()), rtol=1e-10)
    assert np.isnan(keys[:, :5]).all()
    assert np.isnan(values[:, 9:]).all()
    assert made.flops == 4 * 4 * 4 * 8


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("grid.cache_capacity=100", "at least tokens"),
        ("grid.kv_heads=5", "multiple of kv_heads"),
        ("grid.head_dimension=100", "multiple of 8"),
        ("grid.tokens=99999999", "1,048,576"),
        ("+vary.SCORE_TILE=[1]", "'SCORE_TOKEN_TILE'"),
        ("backends=[opencl_tuned]", "for the workload gemv"),
    ],
)
def test_an_impossible_sweep_is_refused(capsys, override, words):
    status, _, err = call_cli(capsys, "+sweep=decode_attention", override, "dry_run=true")
    assert (status, words in err) == (2, True), err


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attention")
    cases = ["grid.tokens=[70,4500]", "grid.cache_capacity=5000", "grid.window=4096"]
    with chdir(folder):
        assert main(["+sweep=decode_attention", *HEADS, *QUICK, *cases, "plan=bracket"]) == 0
    return folder / "run"


def test_each_stage_has_its_own_comparison(run):
    result = read_json(run / "result.json")
    assert [row["stage"] for row in result["comparisons"]] == 2 * [None, *STAGES]
    assert {row["arm"] for row in result["comparisons"]} == {"attention_opencl:SCORE_TOKEN_TILE=2"}
    for job in read_journal(run):
        assert [len(job["stages"][stage]) for stage in STAGES] == 3 * [len(job["samples"])]


def test_only_the_live_tokens_count_as_bytes_read(run):
    rows = [row for row in read_json(run / "result.json")["measurements"] if not row["stage"]]
    query_bytes = 8 * 128 * 4
    per_token = 2 * 2 * 128 * 2
    assert {row["bytes"] - query_bytes for row in rows} == {70 * per_token, 4096 * per_token}


def test_abba_reads_an_exported_run(run, capsys):
    status, out, _ = call_cli(capsys, "export", run, "arms")
    assert (status, len(out.splitlines())) == (0, 2)
    a1, b2 = (read_json(f"arms/tokens=4500/{name}.json") for name in ("a1", "b2"))
    jobs = [job for job in read_journal(run) if job["case"]["tokens"] == 4500]
    assert a1["gpu_seconds_samples"] == jobs[0]["samples"]
    assert b2["stages"]["value"]["samples_seconds"] == jobs[2]["stages"]["value"]
    assert (a1["score_token_tile"], b2["score_token_tile"]) == (1, 2)
    assert b2["value_dimension_tile"] == (32 if has_sixteen_lanes() else 16)
    assert (a1["live_tokens"], a1["kv_cache_bytes"]) == (4096, 2 * 2 * 5000 * 128 * 2)

    status, out, _ = call_cli(capsys, *shlex.split(out.splitlines()[1])[1:])
    bracket = json.loads(out)["bracket"]
    means = [np.mean(job["samples"]) for job in jobs]
    opening = bracket["total_gpu"]["opening_improvement_pct"]
    assert (status, opening) == (0, pytest.approx(100 * (1 - means[1] / means[0])))
    assert {f"{stage}_stage" for stage in STAGES} <= bracket.keys()


def test_other_tunings_are_right_or_refused(capsys):
    values = "{SCORE_TOKEN_TILE:3,VALUE_DIMENSION_TILE:[24,20],VALUE_PARTITIONS:5}"
    arms = ["backends=[attention_opencl,attention_gpu]", f"++vary={values}", "grid.tokens=203"]
    call_cli(capsys, "+sweep=decode_attention", *HEADS, *QUICK, *arms, "plan.max_blocks=1")
    rows = [row for row in read_json("run/result.json")["measurements"] if not row["stage"]]
    assert [row["status"] for row in rows] == 2 * ["ok", "unsupported"]
    assert "multiple of 8" in rows[1]["cause"]


def test_an_export_pools_the_blocks_that_opened_with_the_baseline(capsys):
    def script(case, arm):
        return Outcome(samples={"a": [3.0] * 2, "b": [1.0] * 6, "c": [9.0]}[arm])

    scripted_run(script, arms=("a", "b", "c"), plan={"min_blocks": 12, "max_blocks": 12})
    assert "--arm: choose" in call_cli(capsys, "export", "run")[2]
    assert call_cli(capsys, "export", "run", "--arm", "b")[0] == 0
    openers = {}
    for job in read_journal("run"):
        if job["arm"] != "c":
            openers.setdefault(job["block"], job["arm"])
    blocks = [block for block, arm in openers.items() if arm == "a"]
    b1 = read_json("run/abba/b1.json")
    assert 1 < len(blocks) < 12
    assert (b1["blocks"], b1["gpu_seconds_samples"]) == (blocks, [1.0] * 2 * len(blocks))


@pytest.mark.parametrize(
    ("sweep", "words"),
    [
        ({"plan": {"order": "random"}}, "plan=abba"),
        ({"arms": ("a",)}, "one arm"),
        ({"plan": {"max_blocks": 1}}, "plan.samples=3"),
    ],
)
def test_a_run_that_holds_no_bracket_is_not_exported(capsys, sweep, words):
    scripted_run(lambda case, arm: 1.0, **sweep)
    status, _, err = call_cli(capsys, "export", "run")
    assert (status, words in err, Path("run/abba").exists()) == (2, True, False)
