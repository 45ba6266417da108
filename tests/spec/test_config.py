"""Composing and validating configs, through the command line."""

from pathlib import Path

import pytest

from tests.support import call_cli

GEMV = ("+sweep=gemv", "dry_run=true")
OWN = "+backends.own={runner:opencl,source:gemv_simple.cl}"


def plan_of(capsys, *overrides):
    status, out, err = call_cli(capsys, *GEMV, *overrides)
    assert status == 0, err
    return out


def test_a_dry_run_shows_the_plan_and_leaves_nothing_behind(capsys):
    out = plan_of(capsys, "seed=3", "backends=[opencl_tuned,numpy_dense]")
    assert "Cases: 12\n  m=1 n=4096 k=4096 symmetric=true dtype=float32\n" in out
    assert "A  numpy_dense (python), baseline\n  B  opencl_tuned (opencl)" in out
    assert out.count("\n  ABBA  ") == 3
    assert "fewest 240, most 9,600" in out
    assert out == plan_of(capsys, "seed=3", "backends=[opencl_tuned,numpy_dense]")
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["shapes=[]", "+shapes.mine={m:1,n:512,k:2048}"], "Cases: 2\n  m=1 n=512 k=2048 sym"),
        (
            ["shapes=[]", "+shapes.mine={n:5,k:7,symmetric:false}"],
            "Cases: 1\n  m=1 n=5 k=7 symmetric=false",
        ),
        (["grid.dtype=float16"], "dtype=float16"),
        (["only=4096x*"], "Cases: 6"),
        (['only=["n=22016",opencl_*]'], "Cases: 2"),
        (['skip=["symmetric=false"]'], "Cases: 6"),
        (["only=opencl_*"], "opencl_simple (opencl), standing in for the baseline numpy_dense"),
        (
            ["backends=[ort,opencl_tuned]"],
            "A  ort (python), standing in for the baseline numpy_dense",
        ),
        ([OWN, "only=own"], "Arms: 1"),
        (["plan=random"], "Order: random"),
        (["plan=sequential", "only=opencl_*"], "AAAAABBBBB"),
        (["plan=bracket", "only=opencl_*"], "fewest 72, most 72"),
        (
            ["backends=[opencl_tuned]", "+vary.UNROLL=[8,4]", "baseline=opencl_tuned"],
            "A  opencl_tuned:UNROLL=8 (opencl), baseline\n  B  opencl_tuned:UNROLL=4",
        ),
        (
            [
                "only=opencl_tuned",
                "+backends.opencl_tuned.vary={UNROLL:[8,4],PORTABLE:[0,1]}",
                "+backends.opencl_tuned.exclude=[{UNROLL:4,PORTABLE:1}]",
            ],
            "Arms: 3",
        ),
    ],
)
def test_overrides_shape_the_sweep(capsys, overrides, expected):
    assert expected in plan_of(capsys, *overrides)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["plan.max_block=3"], ["plan.max_block", "'max_blocks'"]),
        (["+plan.max_block=3"], ["plan.max_block", "'max_blocks'"]),
        (["baselin=ort"], ["baselin", "'baseline'"]),
        (["+baselin=ort"], ["baselin", "'baseline'"]),
        (["baseline=numpy_dens"], ["baseline", "'numpy_dense'"]),
        (["backends=[ort,opencl_tund]"], ["backends", "'opencl_tuned'"]),
        (["plan=randum"], ["plan", "'random'"]),
        (["plan.order=ABBA"], ["plan.order", "'abba'"]),
        (["backends.ort.runner=pyton"], ["backends.ort.runner", "'python'"]),
        (["+backends.opencl_tund.layout=rows"], ["backends.opencl_tund", "'opencl_tuned'"]),
        (["+backends.opencl_tuned.sorce=x"], ["backends.opencl_tuned.sorce", "'source'"]),
        (["backends.opencl_tuned.source=gemv_tund.cl"], ["source", "'gemv_tuned.cl'"]),
        (["backends.opencl_tuned.layout=tile"], ["layout", "'tiles'"]),
        (["backends=[opencl_tuned]", "+vary.UNROL=[4,8]"], ["UNROL", "'UNROLL'"]),
        (["+backends.rocm-7.2.x=1"], ["backends.rocm-7.2", "'rocm-7_2'"]),
        (["+shapes.v1.5={n:1,k:1}"], ["shapes.v1.5", "'v1_5'"]),
        (["workload=gemm"], ["workload", "'gemv'"]),
        (["only=orts"], ["only", "'ort'"]),
        (["backends=[]"], ["backends", "no arms"]),
        (["shapes=[]"], ["shapes", "no cases"]),
        (["skip=*"], ["skip", "no arms"]),
        (["+grid.m=[1,1]"], ["grid.m", "listed twice"]),
        (["grid.symmetric=[]"], ["grid.symmetric", "at least 1"]),
        (["grid.dtype=[float64]"], ["grid.dtype", "'float"]),
        (["+grid.symetric=[true]"], ["grid.symetric", "'symmetric'"]),
        (["+shapes.big={n:1000000000,k:64}"], ["shapes.big", "262,144"]),
        (["+shapes.big={n:200000,k:200000}"], ["shapes.big", "1,073,741,824"]),
        (["+shapes.bad={n:0,k:64}"], ["shapes.bad", "from 1"]),
        (["+shapes.bad={n:true,k:64}"], ["shapes.bad.n", "integer"]),
        (["+shapes.bad={n:8}"], ["shapes.bad.k", "required"]),
        (["+shapes.bad=7"], ["shapes.bad", "mapping"]),
        ([f"+grid.{axis}={list(range(100))}" for axis in "abcde"], ["grid", "10,000"]),
        ([f"+vary.{axis}={list(range(100))}" for axis in "abcde"], ["vary", "1,000"]),
        (["+grid.m='range(1,1000000000)'"], ["grid.m", "10,000"]),
        (["plan.rounds=100000"], ["plan.rounds", "rounds × arms", "100,000"]),
        (["+grid.m='range(1,4000)'"], ["cases", "too many"]),
        (["plan.max_blocks=1000000000"], ["plan.max_blocks", "100000"]),
        (["plan.min_blocks=300"], ["plan.min_blocks (300)", "plan.max_blocks (200)"]),
        (["plan.alpha=5"], ["plan.alpha", "0.5"]),
        (["plan.margin=nan"], ["plan.margin"]),
        (["plan.warmup=-1"], ["plan.warmup", "'auto'"]),
        (["plan.min_time_s=60"], ["plan.min_time_s", "plan.timeout_s"]),
        (["name=${nope}"], ["nope"]),
        (["only=[a"], ["cannot read an override"]),
        (["seed=1,2"], ["multirun"]),
        (["-cd", "missing"], ["missing", "not a directory"]),
    ],
)
def test_a_bad_config_exits_2_and_names_the_key_and_the_cure(capsys, overrides, expected):
    status, out, err = call_cli(capsys, *GEMV, *overrides)
    assert (status, out) == (2, "")
    assert [part for part in expected if part not in err] == [], err
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["+sweep=gmev"], "Did you mean 'gemv'?"),
        (["+sweep=gmev", "--cfg", "job"], "Did you mean 'gemv'?"),
        (["sweep=gemv"], "+sweep=NAME"),
        (["swep=gemv"], "'+sweep'"),
        (["seed=1"], "+sweep=gemv"),
        (["reprot"], "Did you mean 'report'?"),
    ],
)
def test_a_mistaken_command_line_is_put_right(capsys, arguments, expected):
    status, _, err = call_cli(capsys, *arguments)
    assert status == 2
    assert expected in err


def test_hydras_flags_work_between_overrides(capsys):
    status, out, _ = call_cli(capsys, "+sweep=gemv", "--cfg", "job", "plan.samples=17")
    assert status == 0
    assert "samples: 17" in out
    status, out, _ = call_cli(capsys, "+sweep=gemv", "-m", "dry_run=true", "plan=abba,random")
    assert status == 0
    assert out.index("Order: abba") < out.index("Order: random")


def test_no_arguments_show_the_help(capsys):
    status, out, _ = call_cli(capsys)
    assert status == 0
    assert "orchestrator +sweep=gemv" in out


MINE = """\
# @package _global_
workload: gemv
shapes: {small: {n: 8, k: 32}}
backends:
  mine: {runner: opencl, source: kernels/mine.cl}
"""


def write_own_sweep(text):
    for name, content in {"sweep/mine.yaml": text, "kernels/mine.cl": "// nothing yet"}.items():
        Path("own", name).parent.mkdir(parents=True)
        Path("own", name).write_bytes(content.encode())
    return "-cd", "own", "+sweep=mine", "dry_run=true"


@pytest.mark.parametrize(
    "text",
    [
        MINE,
        MINE.replace("\n", "\r\n"),
        "\ufeff" + MINE,
        "# My sweep\n\n" + MINE,
        MINE.partition("\n")[2],
    ],
    ids=["clean", "crlf", "bom", "title", "no-package-line"],
)
def test_a_users_sweep_finds_its_files_from_another_directory(capsys, text):
    status, out, err = call_cli(capsys, *write_own_sweep(text))
    assert status == 0, err
    assert "A  mine (opencl)" in out


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MINE + "\tplan: 1\n", "line 6"),
        (MINE + "workload: gemv\n", "duplicate key"),
        ("- 1\n", "mine"),
    ],
    ids=["tab", "repeated-key", "list"],
)
def test_broken_yaml_names_the_place(capsys, text, expected):
    status, _, err = call_cli(capsys, *write_own_sweep(text))
    assert status == 2
    assert expected in err


@pytest.mark.parametrize(
    ("name", "encoding", "expected"),
    [
        ("sweep/mine.yml", "utf-8", "Rename mine.yml"),
        ("mine.yaml", "utf-8", "DIR/sweep/"),
        ("sweep/mine.yaml", "utf-16", "mine.yaml is not UTF-8"),
    ],
)
def test_a_sweep_file_that_hydra_cannot_take_says_why(capsys, name, encoding, expected):
    Path("sweep").mkdir()
    Path(name).write_text(MINE, encoding)
    status, _, err = call_cli(capsys, "-cd", ".", "+sweep=mine")
    assert status == 2
    assert expected in err
