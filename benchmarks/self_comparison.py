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
from orchestrator.runners.kernel.sources import read_source

SWEEPS, ENOUGH = 20, 18
# Further groups of rows are multiplied, and not stored.
A_TWENTIETH_MORE = {
    "own_share((n + 15) / 16,": "own_share((n + 15) / 16 * 21 / 20,",
    "r < LESSER(16, n - 16 * group);": "r < 16 && 16 * group + r < n;",
}
MORE_WORK = Path(__file__).with_name("more_work.py")

Backend = dict[str, str]


def pairs(folder: Path) -> dict[str, tuple[Backend, Backend]]:
    """Each arm, and its version with more work."""
    source = read_source(Path(str(files("orchestrator.kernels") / "gemv_tuned.cl")))
    for old, new in A_TWENTIETH_MORE.items():
        assert old in source
        source = source.replace(old, new)
    (folder / "more.cl").write_text(source)
    opencl = {"runner": "opencl", "layout": "tiles", "source": "gemv_tuned.cl"}
    longer_kernel = {"source": str(folder / "more.cl"), "layout": f"{MORE_WORK}:tiles"}
    numpy = {"runner": "python", "layout": "dense", "function": f"{MORE_WORK}:numpy_run"}
    hooks = {"layout": "ort_model", "setup": "ort_session", "function": "ort_run"}
    longer_hooks = {key: f"{MORE_WORK}:{name}" for key, name in hooks.items()}
    return {
        "opencl_tuned": (opencl, opencl | longer_kernel),
        "numpy": (numpy, numpy | {"layout": f"{MORE_WORK}:dense"}),
        "ort": ({"runner": "python", **hooks}, {"runner": "python", **longer_hooks}),
    }


def sweep_of(backends: dict[str, Backend]) -> list[str]:
    keys = [
        f"+backends.{name}.{key}={json.dumps(value)}"
        for name, backend in backends.items()
        for key, value in backend.items()
    ]
    first = next(iter(backends))
    return ["+sweep=gemv", "backends=[]", *keys, f"baseline={first}", "grid.symmetric=true"]


def comparisons(original: Backend, other: Backend) -> list[dict[str, Any]]:
    sweep = sweep_of({"original": original, "other": other})
    rows = []
    for _ in range(SWEEPS):
        result = run_sweep(*sweep, "only=4096x4096", "plan.budget_s=20")
        assert all(own["status"] == "ok" for own in result["measurements"]), result["measurements"]
        [row] = result["comparisons"]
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
