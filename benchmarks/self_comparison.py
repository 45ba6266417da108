"""The judge of bias: `opencl_tuned` against its own copy, and against one with 10% more work."""

import sys
import tempfile
from collections import Counter
from importlib.resources import files
from pathlib import Path
from statistics import median

from benchmarks.harness import Targets, run_sweep

SWEEPS = 20
ALL_COLUMNS = "add_columns(weights + tile * tile_length, x + batch * k, k, totals.groups);"
# 13 of a row's 128 blocks again, from a distant tile so that they are not in the core's cache. The
# compiler cannot know that k is positive, and so cannot drop them.
A_TENTH_MORE = """
    float8 spare[8];
    EACH_GROUP(j) spare[j] = 0;
    const size_t other = (tile + get_global_size(0) / 4) % get_global_size(0);
    add_columns(weights + other * tile_length, x, 13 * 32, spare);
    if (k < 0) EACH_GROUP(j) totals.groups[j] += spare[j];
"""


def verdicts(name: str, source: str) -> Counter[str]:
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "copy.cl")
        path.write_text(source)
        for _ in range(SWEEPS):
            result = run_sweep(
                "+sweep=gemv",
                "backends=[opencl_tuned]",
                f"+backends.copy={{runner:opencl,layout:tiles,source:'{path}'}}",
                "only=4096x4096",
                "grid.symmetric=true",
            )
            rows += result["comparisons"]
    counts = Counter(row["verdict"] for row in rows)
    speedup, blocks = (median(row[key] for row in rows) for key in ("speedup", "blocks"))
    print(f"{name}: {dict(counts)}; median speedup {speedup:.3f} after {blocks:g} blocks")
    return counts


def main() -> int:
    source = files("orchestrator.kernels").joinpath("gemv_tuned.cl").read_text()
    assert ALL_COLUMNS in source
    targets = Targets()
    same = verdicts("identical copy", source)
    different = same["faster"] + same["slower"]
    met = different <= 2 and not same["failed"]
    targets.check(f"called different in {different} of {SWEEPS}", "at most 2", met)
    more = verdicts("10% more work", source.replace(ALL_COLUMNS, ALL_COLUMNS + A_TENTH_MORE))
    targets.check(f"found in {more['slower']} of {SWEEPS}", "at least 18", more["slower"] >= 18)
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main())
