"""What users make of the shipped kernels: copies from an earlier release, and tuning values."""

from tests.runners.kernel.support import run_project
from tests.support import ROOT

RELEASED = ROOT / "tests" / "data" / "release-0.1.0" / "kernels"


def test_released_copies_and_tiles_that_do_not_divide_are_right(tmp_path):
    files = {f"my_{path.name}": path.read_text() for path in RELEASED.iterdir()}
    backends = {
        "gemv": {"workload": "gemv", "source": "my_gemv_tuned.cl", "layout": "tiles"},
        "int8": {
            "workload": "gemv",
            "source": "my_gemv_int8.cl",
            "layout": "int8_tiles",
            "tolerance": 0.08,
        },
        "mul_mat": {"workload": "mul_mat", "source": "my_mul_mat_cpu.cl", "layout": "cpu_blocks"},
        "odd_tiles": {
            "workload": "mul_mat",
            "source": "mul_mat_int8.cl",
            "layout": "int8_groups",
            "tolerance": 0.08,
            "defines": {"TILE_GROUPS": 3, "TILE_X_ROWS": 1},
        },
    }
    backends["unrolled"] = backends["gemv"] | {"source": "gemv_tuned.cl", "defines": {"UNROLL": 2}}
    shapes = {
        "gemv": {"workload": "gemv", "n": 130, "k": 95, "symmetric": False},
        "mul_mat": {"workload": "mul_mat", "type": "q4_0", "m": 259, "n": 83, "k": 64},
    }
    plan, tracking = {"max_blocks": 1}, {"enabled": False}
    result = run_project(tmp_path, files, backends, plan, shapes=shapes, tracking=tracking)
    statuses = {row["arm"]: row["status"] for row in result["measurements"]}
    assert statuses == dict.fromkeys(backends, "ok")
