"""The judge of bias: an arm against its own copy, and against one with 5% more work.

Arguments choose among the arms; without any, all are tried.
"""

import json
import math
import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.harness import Targets, run_sweep

SWEEPS, ENOUGH = 20, 18
ALL_COLUMNS = "add_columns(weights + tile * tile_length, x + batch * k, k, totals.groups);"
# On average 6.4 of a row's 128 blocks again, from a distant tile so that they are not in the core's
# cache. The compiler cannot know that k is positive, and so cannot drop them.
A_TWENTIETH_MORE = """
    float8 spare[8];
    EACH_GROUP(j) spare[j] = 0;
    const size_t other = (tile + get_global_size(0) / 4) % get_global_size(0);
    add_columns(weights + other * tile_length, x, (tile % 5 < 2 ? 7 : 6) * 32, spare);
    if (k < 0) EACH_GROUP(j) totals.groups[j] += spare[j];
"""
MORE_WORK = Path(__file__).with_name("more_work.py")

Backend = dict[str, str]


def pairs(folder: Path) -> dict[str, tuple[Backend, Backend]]:
    """Each arm, and its version with more work."""
    source = files("orchestrator.kernels").joinpath("gemv_tuned.cl").read_text()
    assert ALL_COLUMNS in source
    (folder / "more.cl").write_text(source.replace(ALL_COLUMNS, ALL_COLUMNS + A_TWENTIETH_MORE))
    opencl = {"runner": "opencl", "layout": "tiles", "source": "gemv_tuned.cl"}
    numpy = {"runner": "python", "layout": "dense", "function": f"{MORE_WORK}:numpy_run"}
    hooks = {"layout": "ort_model", "setup": "ort_session", "function": "ort_run"}
    longer_hooks = {key: f"{MORE_WORK}:{name}" for key, name in hooks.items()}
    return {
        "opencl_tuned": (opencl, opencl | {"source": str(folder / "more.cl")}),
        "numpy": (numpy, numpy | {"layout": f"{MORE_WORK}:dense"}),
        "ort": ({"runner": "python", **hooks}, {"runner": "python", **longer_hooks}),
    }


def comparisons(original: Backend, other: Backend) -> list[dict[str, Any]]:
    backends = [
        f"+backends.{name}.{key}={json.dumps(value)}"
        for name, backend in (("original", original), ("other", other))
        for key, value in backend.items()
    ]
    one_case = ["only=4096x4096", "grid.symmetric=true", "plan.budget_s=20"]
    arguments = ["+sweep=gemv", "backends=[]", *backends, "baseline=original", *one_case]
    rows = []
    for _ in range(SWEEPS):
        [row] = run_sweep(*arguments)["comparisons"]
        print(f"  {row['low']:.3f} to {row['high']:.3f}, {row['blocks']} blocks", flush=True)
        rows.append(row)
    return rows


def summary(rows: list[dict[str, Any]]) -> str:
    speedup, blocks = (median(row[key] for row in rows) for key in ("speedup", "blocks"))
    return f"median speedup {speedup:.3f} after {blocks:g} blocks"


def main(names: list[str]) -> int:
    targets, enough = Targets(), f"at least {ENOUGH}"
    with tempfile.TemporaryDirectory() as folder:
        arms = pairs(Path(folder))
        for name in names or arms:
            arm, longer = arms[name]
            rows = comparisons(arm, arm)
            inside = sum(row["low"] <= 1 <= row["high"] for row in rows)
            print(f"{name} against its copy: {summary(rows)}")
            targets.check(f"1 is inside {inside} of {SWEEPS} intervals", enough, inside >= ENOUGH)
            width = median(math.sqrt(row["high"] / row["low"]) - 1 for row in rows)
            targets.check(f"the median interval is ±{width:.1%}", "±2.5%", width <= 0.025)
            rows = comparisons(arm, longer)
            slower = sum(row["verdict"] == "slower" for row in rows)
            print(f"{name} against 5% more work: {summary(rows)}")
            targets.check(f"slower in {slower} of {SWEEPS}", enough, slower >= ENOUGH)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
