"""The int4 GEMV workload, on a real OpenCL device and the real onnxruntime."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from orchestrator.cli.main import main
from orchestrator.errors import UsageError
from orchestrator.runners.kernel.devices import choose_device
from orchestrator.runners.kernel.worker.batching import cold_set
from orchestrator.runners.kernel.worker.inputs import Footprint
from orchestrator.system.opencl import Device
from orchestrator.workloads.gemv.reference import GemvCase, problem
from tests.support import call_cli, read_journal, read_json, run_cli

QUICK = ["plan=bracket", "plan.warmup=1", "plan.samples=2", "plan.min_time_s=0"]
UNTRACKED = ["tracking.enabled=false", "hydra.run.dir=run"]
ONE_SHAPE = ["shapes=[]", "+shapes.one={n:512,k:2048}", "grid.symmetric=true"]


def sweep(*overrides, env=None):
    arguments = ["+sweep=gemv", *QUICK, *UNTRACKED, *overrides]
    assert (run_cli(*arguments, env=env).returncode if env else main(arguments)) == 0
    return {row["arm"]: row for row in read_json("run/result.json")["measurements"]}


@pytest.mark.parametrize("symmetric", [True, False])
def test_the_reference_is_the_definition_of_matmulnbits(symmetric):
    case = GemvCase(m=2, n=3, k=70, symmetric=symmetric)
    made = problem(np.random.default_rng(0), case)
    given = SimpleNamespace(**made.inputs)

    def nibble(packed, index):
        return int(packed[index // 2]) >> 4 * (index % 2) & 15

    def weight(row, i):
        zero_point = 8 if symmetric else nibble(given.zero_points[row], i // 32)
        return (nibble(given.weights[row, i // 32], i % 32) - zero_point) * float(
            given.scales[row, i // 32]
        )

    dense = np.array([[weight(row, i) for i in range(case.k)] for row in range(case.n)])
    np.testing.assert_allclose(made.expected, given.x.astype(np.float64) @ dense.T, rtol=1e-12)
    assert made.flops == 2 * 2 * 3 * 70


def test_rates_come_from_the_bytes_that_each_arm_reads():
    rows = sweep(*ONE_SHAPE, "backends=[numpy_dense,opencl_tuned]")
    n, k = 512, 2048
    assert rows["numpy_dense"]["bytes"] == 4 * n * k + 4 * k
    tuned = rows["opencl_tuned"]
    assert tuned["bytes"] == n * k // 2 + 4 * n * k // 32 + 4 * k
    assert tuned["gb_per_sec"] == pytest.approx(tuned["bytes"] / tuned["value"] / 1e9)
    assert tuned["gflops"] == pytest.approx(2 * n * k / tuned["value"] / 1e9)
    cold = tuned["bytes"] - 4 * k
    bounds = cold / tuned["peak_gb_per_sec"], tuned["flops"] / tuned["peak_int8_gops"]
    assert tuned["roofline_pct"] == pytest.approx(100 * max(bounds) / 1e9 / tuned["value"])
    # Were a ceiling's loop optimised away, it would be thousands of times too high.
    assert 0 < tuned["peak_gb_per_sec"] < 5_000
    assert 0 < tuned["peak_gflops"] < 200_000
    assert "roofline_pct" in rows["numpy_dense"]
    assert tuned["launches"] == rows["numpy_dense"]["launches"] > 1
    assert tuned["weight_copies"] > 1
    for job in read_journal("run"):
        assert (len(job["warmup"]), len(job["samples"])) == (1, 2)
        if job["arm"] == "opencl_tuned":
            on_device = job["series"]["device_seconds"]
            # The two clocks may be slewed apart.
            assert all(
                0 < d < 1.01 * wall for d, wall in zip(on_device, job["samples"], strict=True)
            )


def test_weights_too_small_to_rotate_are_flushed():
    def whole(size):
        return Footprint(cold_read=size, cold_stored=size)

    megabyte = 2**20
    # A small window on a large cache: copies enough to be cold would not fit in memory.
    assert cold_set(Footprint(megabyte, 512 * megabyte), 32 * megabyte, 8) == (2, 96 * megabyte)
    assert cold_set(whole(10 * megabyte), 32 * megabyte, launches=1) == (10, 0)
    assert cold_set(whole(400 * megabyte), 32 * megabyte, launches=1) == (1, 0)
    assert cold_set(whole(1000), 32 * megabyte, launches=64) == (64, 96 * megabyte)
    rows = sweep("shapes=ragged", "only=[63x33,numpy_dense,opencl_tuned]", "grid.symmetric=true")
    assert [row["status"] for row in rows.values()] == ["ok", "ok"]


def test_without_onnxruntime_its_arm_is_unsupported():
    Path("hidden").mkdir()
    Path("hidden/sitecustomize.py").write_text("import sys; sys.modules['onnxruntime'] = None")
    environment = os.environ | {"PYTHONPATH": str(Path("hidden").resolve())}
    rows = sweep(*ONE_SHAPE, "backends=[numpy_dense,ort]", "cache=warm", env=environment)
    assert (rows["numpy_dense"]["status"], rows["ort"]["status"]) == ("ok", "unsupported")
    assert "pip install onnxruntime" in rows["ort"]["cause"]


def test_without_a_device_the_message_names_the_package():
    environment = os.environ | {"POCL_DEVICES": "none", "OCL_ICD_VENDORS": "/nonexistent"}
    rows = sweep(*ONE_SHAPE, "backends=[numpy_dense,opencl_tuned]", "cache=warm", env=environment)
    assert rows["opencl_tuned"]["status"] == "unsupported"
    assert "pocl-opencl-icd" in rows["opencl_tuned"]["cause"]


def test_a_gpu_is_preferred_unless_a_device_is_named():
    cpu = Device("pthread-EPYC", "Portable Computing Language", "cpu", "3.0", 0)
    gpu = Device("Radeon 8060S", "AMD APP", "gpu", "1", 1)
    chosen = [choose_device([cpu, gpu], name) for name in (None, "epyc", "cpu", "0", "8060")]
    assert chosen == [gpu, cpu, cpu, cpu, gpu]
    with pytest.raises(UsageError, match="Did you mean 'Radeon 8060S'"):
        choose_device([cpu, gpu], "Radion")


def test_an_unknown_device_exits_2_before_anything_runs(capsys):
    status, _, err = call_cli(capsys, "+sweep=gemv", "device=no-such-device", *UNTRACKED)
    assert (status, "no OpenCL device matches 'no-such-device'" in err) == (2, True)
    assert not Path("run/manifest.json").exists()
