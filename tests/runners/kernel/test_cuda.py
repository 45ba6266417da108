"""`runner: cuda`. NVRTC is real. Launches go to a stand-in for the driver, and to a GPU if any."""

import os
import subprocess
from contextlib import closing
from importlib.metadata import distributions
from pathlib import Path

import pytest
import yaml

from orchestrator.runners.kernel.languages.cuda import _gpus
from orchestrator.runners.kernel.runner import KernelRunner
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import build_sweep
from tests.runners.kernel.support import notes_on, rows_of, run_project
from tests.support import ROOT, default_config, need_program, read_json

WORKLOAD = """
    import numpy as np
    from orchestrator import Problem

    def problem(rng, size: int):
        x, y = rng.standard_normal((2, size), np.float32)
        return Problem({"x": x, "y": y, "a": 3}, {"y": y + 3 * x, "signs": (x > 0).astype("i4")})

    def with_numpy(x, y, a): return y + a * x, x > 0
"""
AXPY = """
    #include <cuda_runtime.h>
    #include <stdint.h>
    #include "types.cuh"
    template <int UNUSED>
    __global__ void __launch_bounds__(64) axpy(real *__restrict__ y, const real *x, double a,
                                               int64_t size, int signs[]) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < size) y[i] += a * x[i], signs[i] = x[i] > 0;
    }
    extern "C" __global__ void astray(float *y, int *signs) { y[1ul << 40] = *signs; }
    __global__ void in_doubles(double *y, int *signs) {}
    __global__ void with_a_pair(float *y, int *signs, float2 a) {}
"""
FILES = {
    "w.py": WORKLOAD,
    "axpy.cu": AXPY,
    "include/types.cuh": "#pragma once\ntypedef float real;",
    "broken.cu": "__global__ void k(float *y) {\n    nonsense;\n}",
}
OWN = {"runner": "cuda", "source": "axpy.cu", "flags": "-I include", "local_size": 32}
GOOD = OWN | {"kernel": "axpy<TILE>", "defines": {"TILE": 1}}
BACKENDS = {
    "axpy": GOOD,
    "with_shared_memory": GOOD | {"shared_bytes": "50 * 1024"},
    "too_much_shared_memory": GOOD | {"shared_bytes": 2**20},
    "too_wide": GOOD | {"local_size": 128},
    **{name: OWN | {"kernel": name} for name in ("astray", "in_doubles", "with_a_pair")},
    "broken": {"runner": "cuda", "source": "broken.cu"},
    "gemv": yaml.safe_load((ROOT / "conf/backends/cuda_gemv.yaml").read_text())["cuda_gemv"],
}
GEMV = {
    "one": {"n": 1, "k": 1},
    "ragged": {"m": 3, "n": 9, "k": 95},
    "long": {"n": 7, "k": 2081, "symmetric": False},
    "half": {"m": 2, "n": 6, "k": 65, "symmetric": False, "dtype": "float16"},
}
PLAN = {"max_blocks": 1, "launches": 2, "retries": 0}


@pytest.fixture(scope="module")
def headers():
    for package in distributions(name="nvidia-cuda-runtime-cu12"):
        return package.locate_file("nvidia/cuda_runtime/include")
    return (pytest.fail if os.environ.get("CI") else pytest.skip)("needs `make install-cuda`")


@pytest.fixture(scope="module", autouse=True)
def environment(tmp_path_factory, headers):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _gpus_are_listed_anew():
    """The list is kept for a process, and the tests change the driver."""
    _gpus.cache_clear()
    yield
    _gpus.cache_clear()


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory, headers):
    """The folder of a libcuda.so.1 that runs on the CPU."""
    folder = tmp_path_factory.mktemp("driver")
    (folder / "cuda_fp16.h").touch()
    command = [need_program("g++"), "-shared", "-fPIC", "-o", folder / "libcuda.so.1"]
    command += ["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]
    command += [f"-I{each}" for each in (folder, headers, ROOT / "kernels")]
    subprocess.run([*command, Path(__file__).with_name("cuda_on_cpu.cpp")], check=True)
    return folder


@pytest.fixture(scope="module", params=["stand-in", "GPU"])
def launched(request, tmp_path_factory):
    """The result of a sweep with a cold cache, its folder, and whether it ran on the stand-in."""
    folder = tmp_path_factory.mktemp("cuda")
    shapes = {name: {"workload": "gemv", **shape} for name, shape in GEMV.items()}
    shapes["own"] = {"workload": "w.py", "size": 100}
    backends = {name: {"workload": "w.py"} | own for name, own in BACKENDS.items()}
    _gpus.cache_clear()
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "stand-in":
            patch.setenv("LD_LIBRARY_PATH", str(request.getfixturevalue("stand_in")))
        elif not _gpus():
            pytest.skip("there is no NVIDIA GPU")
        result = run_project(folder, FILES, backends, PLAN, shapes=shapes, cache="cold")
    return result, folder, request.param == "stand-in"


def test_the_int4_gemv_is_right_at_the_edges_of_blocks_and_rows(launched):
    rows = [
        r for r in launched[0]["measurements"] if (r["arm"], r["metric"]) == ("gemv", "seconds")
    ]
    assert [(row["status"], row["cause"]) for row in rows] == len(GEMV) * [("ok", None)]
    for row in rows:
        assert row["relative_error"] < (2e-3 if row["case"]["dtype"] == "float16" else 1e-5)
        assert row["value"] == pytest.approx(1e-5, rel=1e-3) or not launched[2]  # with no flush


@pytest.mark.parametrize("arm", ["axpy", "with_shared_memory"])
def test_a_sample_is_the_time_between_events_with_no_wait_in_it(launched, arm):
    result, _, is_stand_in = launched
    row = rows_of(result)[arm]
    assert (row["status"], row["cause"], notes_on(result, "wall_clock")) == ("ok", None, "")
    assert row["value"] == pytest.approx(1e-5, rel=1e-3) if is_stand_in else row["value"] > 0
    assert row["weight_copies"] > 1


@pytest.mark.parametrize(
    ("arm", "status", "words"),
    [
        ("too_much_shared_memory", "unsupported", "shared_bytes is 1,048,576"),
        ("too_wide", "unsupported", "over the 64 threads"),
        ("astray", "runtime_error", "CUDA_ERROR_ILLEGAL_ADDRESS"),
        ("in_doubles", "load_error", "takes double * y, but that array holds float32"),
        ("with_a_pair", "load_error", "a NumPy scalar of 8 bytes"),
        ("broken", "load_error", 'broken.cu, line 2: identifier "nonsense" is undefined'),
    ],
)
def test_a_mistake_costs_its_arm_alone(launched, arm, status, words):
    row = rows_of(launched[0])[arm]
    assert (row["status"], words in row["cause"]) == (status, True), row["cause"]


def test_the_run_names_the_gpu_and_keeps_the_headers(launched):
    arm = read_json(launched[1] / "run/manifest.json")["arms"][0]
    assert arm["identity"]["architecture"].startswith("sm_")
    assert [Path(path).suffix for path in arm["sources"]] == [".py", ".cu", ".cuh"]


def test_beside_another_language_it_is_on_the_wall_clock(tmp_path, stand_in, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(stand_in))
    backends = {"axpy": GOOD, "numpy": {"function": "with_numpy"}}
    result = run_project(tmp_path, FILES, backends, PLAN, workload="w.py", grid={"size": 100})
    assert notes_on(result, "wall_clock").startswith("axpy: not every arm is CUDA")
    assert rows_of(result)["axpy"]["value"] != pytest.approx(1e-5, rel=1e-3)
    assert rows_of(result)["axpy"]["device_seconds"] == pytest.approx(1e-5, rel=1e-3)
    assert "axpy on Stand-in" in notes_on(result, "across_devices")


def test_without_a_gpu_it_still_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    config = default_config(workload="gemv", grid=GEMV["half"], backends={"k": BACKENDS["gemv"]})
    sweep = build_sweep(config, Origin(launch_dir=tmp_path))
    with closing(KernelRunner(sweep, tmp_path)) as runner:
        runner.identify(sweep.arms[0])
        [outcome] = runner.set_up(sweep.cases[0], sweep.arms).values()
    assert (outcome.status, outcome.cause[:16]) == ("unsupported", "it compiles, but")
