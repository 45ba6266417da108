"""Several outputs, updates in place, a tolerance for each, and libraries that do not wait."""

import sys
from unittest.mock import Mock

import numpy as np
import pytest

from orchestrator import Problem
from orchestrator.runners.kernel.worker.gpu_libraries import gpus_in_use
from orchestrator.runners.kernel.worker.values import as_array
from orchestrator.runners.kernel.worker.verify import Reference
from orchestrator.workloads.functions import WorkloadError
from tests.runners.kernel.support import notes_on, rows_of, run_project

# Left alone, y would overflow in its third call.
WORKLOAD = """
    import numpy as np
    from orchestrator import Problem

    def problem(rng, size: int):
        x, y = rng.uniform(1, 2, (2, size)).astype(np.float32)
        expected = {"y": y * 1e15, "third": x / 3, "rank": (x * 100).astype(np.int32)}
        inputs = {"x": x, "y": y}
        return Problem(inputs, expected, warm=["y"], tolerance={"third": 1e-2})

    def ranks(x): return (x * 100).astype(np.int32)
    def by_name(x, y): return {"rank": ranks(x), "y": y * 1e15, "third": x / 3}
    def in_order(x, y): return y * 1e15, x / 3, ranks(x)
    def mixed(x, y, third):
        y *= 1e15
        third[:] = x / 3
        return ranks(x)
    def too_few(x): return x
    def tires(x, y, third, calls=[]):
        calls.append(1)
        return mixed(x, y if len(calls) < 2 else y.copy(), third)
"""
BODY = "y[i] *= 1e15f; third[i] = x[i] / 3 + 0.001f; rank[i] = x[i] * 100;"
PARAMETERS = "P int *rank, P const float *x, P float *third, P float *y, int size"
OPENCL = (
    f"kernel void k({PARAMETERS.replace('P ', 'global ')}) {{ int i = get_global_id(0); {BODY} }}"
)
FILES = {
    "w.py": WORKLOAD,
    "k.cl": OPENCL,
    "lacking.cl": "kernel void k(global float *third, global float *y) {}",
    # Like PyTorch on a GPU: a call only queues its work.
    "gpu/torch.py": """
        from types import SimpleNamespace as Part
        QUEUE = []
        def synchronize(index):
            while QUEUE: QUEUE.pop()()
        cuda = Part(
            is_initialized=lambda: True, device_count=lambda: 2, memory_reserved=lambda i: i,
            get_device_name=lambda index: f"GPU {index}", synchronize=synchronize)
        backends = Part(mps=Part(is_available=lambda: False))""",
    "gpu/queued.py": """
        import time, numpy as np, torch
        def run(x, y, third, rank):
            def work():
                time.sleep(0.005)
                y[:], third[:], rank[:] = y * 1e15, x / 3, x * 100
            torch.QUEUE.append(work)""",
}
BACKENDS = {
    "opencl": {"source": "k.cl"},
    "strict": {"source": "k.cl", "tolerance": {"third": 1e-5}},
    "misspelt": {"source": "k.cl", "tolerance": {"thrid": 1e-5}},
    "lacking": {"source": "lacking.cl"},
    **{name: {"function": name} for name in ("by_name", "in_order", "mixed", "too_few", "tires")},
    "queued": {"function": "gpu/queued.py:run"},
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    plan = {"max_blocks": 1, "launches": 3, "samples": 4, "retries": 0}
    config = {"workload": "w.py", "grid": {"size": 50}}
    return run_project(tmp_path_factory.mktemp("outputs"), FILES, BACKENDS, plan, **config)


@pytest.mark.parametrize("arm", ["opencl", "by_name", "in_order", "mixed", "queued"])
def test_every_timed_call_starts_from_the_problems_own_values(result, arm):
    row = rows_of(result)[arm]
    assert (row["status"], row["cause"]) == ("ok", None)
    assert notes_on(result, "in_place") == ""


@pytest.mark.parametrize(
    ("arm", "status", "words"),
    [
        ("strict", "wrong_result", "third: 50 of 50 outputs are beyond the tolerance of 1e-05"),
        ("tires", "wrong_result", "y: 50 of 50 outputs are beyond the tolerance of 0.0001"),
        ("misspelt", "load_error", "Did you mean 'third'?"),
        ("lacking", "load_error", "takes no pointer 'rank'"),
        ("too_few", "wrong_result", "returns 1 value, and should return y, third, rank"),
    ],
)
def test_each_output_is_checked_by_its_own_tolerance(result, arm, status, words):
    row = rows_of(result)[arm]
    assert (row["status"], words in row["cause"]) == (status, True), row["cause"]


def test_a_gpu_library_is_waited_for_and_its_device_is_named(result):
    row = rows_of(result)["queued"]
    assert (row["value"] >= 0.005, row["device"]) == (True, "GPU 1")
    assert "queued on GPU 1" in notes_on(result, "across_devices")


def test_cupy_is_waited_for_once_it_holds_memory(monkeypatch):
    cupy = Mock()
    pool = cupy.get_default_memory_pool()
    cupy.cuda.get_allocator.return_value, pool.total_bytes.side_effect = pool.malloc, [0, 512]
    cupy.cuda.runtime.getDeviceProperties.return_value = {"name": b"Some GPU"}
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    assert [gpus_in_use(), gpus_in_use()] == [[], [("Some GPU", cupy.cuda.Device().synchronize)]]
    on_gpu = Mock(["__cuda_array_interface__", "get"], get=lambda: [1, 2])
    assert as_array(on_gpu).tolist() == [1, 2]


def test_an_update_that_the_check_could_not_see_is_refused():
    y = np.ones(4, np.float32)
    reference = Reference(Problem({"y": y}, {"y": y + 1e-5}))
    with pytest.raises(WorkloadError, match="an arm that did nothing would pass"):
        reference.relative_error(lambda: {"y": y}, None)
    assert reference.relative_error(lambda: {"y": y + 1e-5}, 1e-6) == 0
    with pytest.raises(WorkloadError, match="with one shape"):
        Reference(Problem({"y": y}, {"y": y[1:]}))
