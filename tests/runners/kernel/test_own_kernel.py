"""The user's own workload, kernels and functions, from a folder outside the checkout."""

import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest
import yaml

from orchestrator import Problem
from orchestrator.runners.kernel.runner import KernelRunner
from orchestrator.runners.kernel.worker.prepared import ArmError
from orchestrator.runners.kernel.worker.verify import Reference
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep
from orchestrator.system.opencl import Device
from tests.runners.kernel.support import call_in
from tests.support import ROOT, call_cli, default_config, read_journal, read_json

QUICK = ["plan.warmup=1", "plan.min_time_s=0", "plan.rounds=1", "plan.budget_s=600"]
QUICK += ["tracking.enabled=false", "hydra.run.dir=run"]
WORKLOAD = """
    import time
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    from factors import FACTOR

    from orchestrator import Launch, Layout, Problem, UnsupportedError

    print("chatter")

    def problem(rng, size: int, offset: float = 0.5):
        x = rng.random(size, np.float32)
        spare = {"wide": x.astype(float), "large": 1024}
        return Problem({"x": x, "factor": FACTOR, **spare}, x * FACTOR + offset)

    def two_steps(size):
        steps = [Launch([size], kernel=name, stage=name) for name in ("scale", "shift")]
        return Layout(launches=steps, scratch={"scaled": np.zeros(size, np.float32)})

    def returned(x, factor, offset): return x * factor + offset
    def written(x, factor, offset, output): output[:] = x * factor + offset
    def forgetful(x): x * 2
    def short(x): return x[1:]
    def misspelt(xx): return xx
    def raising(x): raise KeyError("mine")
    def refusing(): raise UnsupportedError("needs a GPU")

    POOL, PENDING = ThreadPoolExecutor(1), []
    def upload(x, factor): return {"on_device": x * factor}
    def start(on_device, offset, output):
        POOL.submit(time.sleep, 0.01)
        PENDING.append(POOL.submit(np.add, on_device, offset, out=output))
    def wait():
        while PENDING: PENDING.pop().result()
"""
BODY = "{ const int i = get_global_id(0); if (i < size) y[i] = x[i] * factor + offset; }"
PARAMETERS = "global float *y, float offset, global const float *x, int size, float factor"
GOOD = f"kernel void k({PARAMETERS}) {BODY}"
KERNELS = {
    "good.cl": GOOD,
    "tuned.cl": '#include "parts/guard.cl"\n' + GOOD.replace("if (i < size)", "GUARD"),
    "parts/guard.cl": "#define GUARD if (i < size && get_local_size(0) == GROUP)",
    "misspelt.cl": GOOD.replace("*x", "*xx").replace("x[i]", "xx[i]"),
    "wide.cl": GOOD.replace("*x", "*wide").replace("x[i]", "wide[i]"),
    "whole.cl": GOOD.replace("const float *x", "const int *x"),
    "narrow.cl": GOOD.replace("int size", "char size, char large"),
    "in_place.cl": "kernel void k(global float *x) { x[0] = 1; }",
    "local.cl": "kernel void k(global float *y, local float *shared) { y[0] = shared[0]; }",
    "bad_header.cl": '\n#include "parts/broken.cl"\n' + GOOD,
    "parts/broken.cl": "\n\nnonsense here;",
    "two.cl": """
        kernel void scale(global const float *x, global float *scaled, float factor) {
            scaled[get_global_id(0)] = x[get_global_id(0)] * factor; }
        kernel void shift(global const float *scaled, global float *y, float offset) {
            y[get_global_id(0)] = scaled[get_global_id(0)] + offset; }""",
}
TUNED = {"global_size": "ceil(size / GROUP) * GROUP", "local_size": "GROUP"}
BACKENDS = {
    "good": {"source": "good.cl"},
    "tuned": {"source": "tuned.cl", **TUNED, "vary": {"GROUP": [8, 2**20]}},
    "staged": {"source": "two.cl", "layout": "two_steps"},
    "ragged": {"source": "good.cl", "local_size": 8},
    "flat": {"source": "good.cl", "global_size": ["size", 1], "local_size": 4},
    **{n: {"source": f"{n}.cl"} for n in ("whole", "narrow")},
    "unknown_size": {"source": "good.cl", "global_size": "sise"},
    "fraction": {"source": "good.cl", "global_size": "size / 8"},
    "undecided": {"source": "two.cl"},
    **{n: {"source": f"{n}.cl"} for n in ("misspelt", "wide", "in_place", "local", "bad_header")},
    **{n: {"function": n} for n in ("returned", "written", "forgetful", "short", "refusing")},
    "misspelt_input": {"function": "misspelt"},
    "raising": {"function": "raising"},
    "waited_for": {"function": "start", "setup": "upload", "synchronize": "wait"},
}


def write_project(folder, **sweep):
    files = {"select.py": textwrap.dedent(WORKLOAD), "factors.py": "FACTOR = 3", **KERNELS}
    config = {"workload": "select.py", "grid": {"size": 100}, "cache": "warm", **sweep}
    config["backends"] = {
        name: {"runner": "python" if "function" in own else "opencl", **own}
        for name, own in config["backends"].items()
    }
    files["sweep/mine.yaml"] = "# @package _global_\n" + yaml.safe_dump(config, sort_keys=False)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return ["-cd", folder, "+sweep=mine"]


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    project = write_project(tmp_path_factory.mktemp("own") / "my kernels", backends=BACKENDS)
    plan = ["plan.max_blocks=1", "plan.retries=0", "plan.launches=1"]
    done = call_in(elsewhere, *project, *QUICK, *plan)
    assert done.returncode == 0, done.stderr
    assert "chatter" not in done.stdout
    rows = read_json(elsewhere / "run/result.json")["measurements"]
    return {row["arm"]: row for row in rows if row["stage"] is None}, elsewhere / "run"


@pytest.mark.parametrize(
    "arm", ["good", "tuned:GROUP=8", "staged", "returned", "written", "waited_for"]
)
def test_arguments_go_by_name_and_the_result_is_verified(mine, arm):
    row = mine[0][arm]
    assert (row["status"], row["cause"]) == ("ok", None)
    assert row["case"] == {"size": 100, "offset": 0.5}
    assert row["relative_error"] < 1e-6
    assert row["bytes"] == 400


@pytest.mark.parametrize(
    ("arm", "status", "words"),
    [
        ("tuned:GROUP=1048576", "unsupported", "that this device allows"),
        ("ragged", "load_error", "multiple of local_size [8]"),
        ("ragged", "load_error", "make the kernel return"),
        ("flat", "load_error", "the same number of dimensions"),
        ("whole", "load_error", "holds float32. Make it int32"),
        ("narrow", "load_error", "char large, which cannot hold 1024"),
        ("raising", "runtime_error", "select.py, line 26"),
        ("unknown_size", "load_error", "Did you mean 'size'?"),
        ("fraction", "load_error", "is 12.5"),
        ("undecided", "load_error", "Set `kernel` to one of: scale, shift"),
        ("misspelt", "load_error", "Did you mean 'x'?"),
        ("wide", "load_error", "holds float64. Make it float32"),
        ("in_place", "load_error", "If it updates an input in place, name that"),
        ("local", "load_error", "inside the kernel"),
        ("bad_header", "load_error", "broken.cl, line 3"),
        ("forgetful", "wrong_result", "100 are NaN or were never written"),
        ("short", "wrong_result", "shape (99,), not (100,)"),
        ("misspelt_input", "load_error", "Did you mean 'x'?"),
        ("raising", "runtime_error", "KeyError: 'mine'"),
        ("refusing", "unsupported", "needs a GPU"),
    ],
)
def test_a_mistake_costs_its_arm_and_says_how_to_mend_it(mine, arm, status, words):
    row = mine[0][arm]
    assert (row["status"], words in row["cause"]) == (status, True), row["cause"]


def test_an_excerpt_holds_the_users_code_alone(mine):
    assert "orchestrator/runners" not in mine[0]["raising"]["excerpt"]
    assert "clBuildProgram" not in mine[0]["bad_header"]["excerpt"]
    assert "nonsense" in mine[0]["bad_header"]["excerpt"]


def test_a_peak_is_judged_by_its_own_size():
    expected = np.array([0.4, *[1e-6] * 10**6])
    reference = Reference(Problem({}, expected))
    assert reference.relative_error(
        lambda: {"output": expected * (1 + 1e-6)}, None
    ) == pytest.approx(1e-6)
    with pytest.raises(ArmError, match=r"at \[0\], is 0.4004 and should be 0.4. .*`tolerance`"):
        reference.relative_error(lambda: {"output": expected * 1.001}, None)


def test_the_clock_stops_after_the_synchronize_hook(mine):
    assert mine[0]["waited_for"]["value"] >= 0.01


def test_a_layouts_stages_are_timed_apart(mine):
    jobs = [job for job in read_journal(mine[1]) if job["arm"] == "staged"]
    assert [list(job["stages"]) for job in jobs] == 2 * [["scale", "shift"]]


def test_the_run_keeps_every_file_that_an_arm_is_made_of(mine):
    [arm] = [
        a for a in read_json(mine[1] / "manifest.json")["arms"] if a["name"] == "tuned:GROUP=8"
    ]
    kept = "".join((mine[1] / path).read_text() for path in arm["sources"])
    for text in ("#define GUARD", "def problem", "FACTOR = 3"):
        assert text in kept


def test_an_edit_to_any_of_them_refuses_a_resume(tmp_path):
    backends = {"tuned": {**BACKENDS["tuned"], "vary": {"GROUP": [8]}}}
    call_in(".", *write_project(tmp_path / "own", backends=backends), *QUICK, "plan.max_blocks=2")
    journal = Path("run/jobs.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    for name, part in [
        ("select.py", "python"),
        ("factors.py", "python"),
        ("parts/guard.cl", "source"),
    ]:
        file = tmp_path / "own" / name
        original = file.read_text()
        file.write_text(original + "\n\n")
        done = call_in(".", "resume", "run")
        assert (done.returncode, f"hash of its {part}" in done.stderr) == (2, True), done.stderr
        file.write_text(original)
    assert call_in(".", "resume", "run").returncode == 0


def test_any_callable_is_timed_without_a_workload():
    Path("nap.py").write_text("import time\ndef nap(ms, times): time.sleep(ms * times / 1000)")
    naps = "+backends.nap={runner:python,function:nap.py:nap,vary:{times:[1,3]}}"
    builtin = "+backends.collect={runner:python,function:gc:get_count}"
    done = call_in(".", naps, builtin, "+grid.ms=2", "plan.max_blocks=1", *QUICK)
    assert done.returncode == 0, done.stderr
    once, thrice, other = read_json("run/result.json")["measurements"]
    assert [row["value"] - other["value"] for row in (once, thrice)] == pytest.approx([2e-3, 6e-3])
    assert "relative_error" not in once


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("workload=selct.py", "Did you mean 'select.py'?"),
        ("workload=select.py:problm", "Did you mean 'problem'?"),
        ("workload=null", "needs one for its inputs"),
        ("workload=broken.py", "broken.py, line 2 does not load: ModuleNotFoundError"),
        ("+grid.ofset=1", "grid.ofset: unknown key. Did you mean 'offset'?"),
        ("grid.size=many", "grid.size: should be a valid integer"),
        ("~grid.size", "grid.size: this key is required"),
        ("backends.f.function=retruned", "Did you mean 'returned'?"),
        ("backends.f.function=select.py", "FILE.py:FUNCTION"),
        ("+backends.f.vary.facter=[1]", "Did you mean 'factor'?"),
        ("+backends.k.vary.GRUOP=[1]", "neither a setting nor a macro"),
        ("+backends.k.global_size=size.real", "should be arithmetic"),
    ],
)
def test_a_bad_config_is_refused_before_anything_runs(tmp_path, capsys, override, words):
    backends = {"k": {"source": "good.cl"}, "f": {"function": "returned"}}
    project = write_project(tmp_path / "own", backends=backends)
    (tmp_path / "own" / "broken.py").write_text("\nimport no_such_module")
    status, _, err = call_cli(capsys, *project, override, "dry_run=true")
    assert (status, words in err) == (2, True), err


@pytest.mark.parametrize(("kind", "source"), [("cpu", "gemv_tuned"), ("gpu", "gemv_gpu_unrolled")])
def test_the_device_type_chooses_the_variant(tmp_path, monkeypatch, kind, source):
    backends = yaml.safe_load((ROOT / "conf/backends/opencl_tuned.yaml").read_text())
    config = default_config(workload="gemv", shapes={"one": {"n": 8, "k": 8}}, backends=backends)
    sweep = build_sweep(config, Origin(launch_dir=tmp_path))
    runner = KernelRunner(sweep, tmp_path)
    devices = [Device("Some device", "Some platform", kind, "1", 0)]
    monkeypatch.setattr(
        "orchestrator.runners.kernel.languages.opencl.opencl_devices", lambda: devices
    )
    assert list(runner.identify(sweep.arms[0]).sources) == [f"{source}.cl"]


def test_whole_numbers_must_be_exact_and_infinities_may_be_expected():
    counts = Reference(Problem({}, np.array([0, -1, 2**60 + 1])))
    assert counts.relative_error(lambda: {"output": np.array([0, -1, 2**60 + 1])}, None) == 0
    with pytest.raises(ArmError, match="3 of 3"):
        counts.relative_error(lambda: counts.poison, None)
    with pytest.raises(ArmError, match="1 of 3"):
        counts.relative_error(lambda: {"output": np.array([0, -1, 2**60])}, None)
    masked = Reference(Problem({}, np.array([-np.inf, 2.0])))
    assert masked.relative_error(
        lambda: {"output": np.array([-np.inf, 2.0001])}, None
    ) == pytest.approx(5e-5)


@pytest.mark.parametrize(
    ("folder", "sweep", "smaller", "rows"),
    [
        ("own_kernel", "tune", ["vary.SUMS=16", "plan.min_blocks=1", "plan.max_blocks=2"], 2),
        ("python_functions", "distances", ["grid.points=50", "plan.max_blocks=1"], 4),
    ],
)
def test_the_examples_run(folder, sweep, smaller, rows):
    shutil.copytree(ROOT / "examples" / folder, "copy")
    done = call_in(".", "-cd", "copy", f"+sweep={sweep}", *smaller, "cache=warm", *QUICK)
    assert done.returncode == 0, done.stderr
    assert [row["status"] for row in read_json("run/result.json")["measurements"]] == rows * ["ok"]
