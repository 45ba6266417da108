"""Is the roofline true and steady? The arms nearest to each ceiling, for about 90 seconds.

An optional argument is the seconds for each case.
"""

import os
import sys
from statistics import fmean
from typing import Any

from benchmarks.harness import Targets, run_sweep
from benchmarks.kernel_figures import check_roofline
from orchestrator.vocabulary import case_key, describe

_SQUARE = "n:4096,k:4096"
_SHAPES = {
    "f32_read": f"workload:mul_mat,type:f32,m:1,{_SQUARE}",
    "q8_0_read": f"workload:mul_mat,type:q8_0,m:1,{_SQUARE}",
    "f32_products": "workload:mul_mat,type:f32,m:512,n:1024,k:1024",
    "q4_0_products": "workload:mul_mat,type:q4_0,m:512,n:1024,k:1024",
    "cached_x": "workload:mul_mat,type:f32,m:512,n:8,k:4096",
    "gemv": f"workload:gemv,m:1,{_SQUARE}",
    "gemv_products": "workload:gemv,m:64,n:1024,k:1024",
    "attention": "workload:decode_attention,tokens:8192",
}
_ARMS = (
    "mul_mat_blas,mul_mat_opencl,mul_mat_int8,opencl_tuned,opencl_int8,ort_int8,attention_opencl"
)


def main(seconds: float = 10) -> int:
    arms = _ARMS + (",mul_mat_ggml" if os.environ.get("GGML_LIB_DIR") else "")
    shapes = (f"+shapes.{name}={{{shape}}}" for name, shape in _SHAPES.items())
    plan = f"plan.budget_s={seconds * len(_SHAPES)}", "plan.precision=0.02", "plan.samples=1"
    cases: dict[str, list[dict[str, Any]]] = {}
    for row in run_sweep(f"backends=[{arms}]", *shapes, *plan)["measurements"]:
        if row["stage"] is None and row["status"] != "unsupported":
            cases.setdefault(case_key(row["case"]), []).append(row)
    for rows in cases.values():
        peaks = f"{rows[0]['peak_gb_per_sec']:.1f} GB/s, {rows[0]['peak_gflops']:.0f} GFLOPS"
        print(f"{describe(rows[0]['case'])}: {peaks}")
        print("  " + ", ".join(f"{row['arm']} {row['roofline_pct']:.0f}%" for row in rows))

    targets = Targets()
    check_roofline(targets, (row for rows in cases.values() for row in rows))
    most = max(len({row["peak_gb_per_sec"] for row in rows}) for rows in cases.values())
    targets.check(f"read ceilings among a case's arms: {most}", "1", most == 1)
    for name in ("peak_gflops", "peak_gb_per_sec"):
        readings = [rows[0][name] for rows in cases.values()]
        spread = max(abs(each / fmean(readings) - 1) for each in readings)
        print(f"        {name} is within {spread:.0%} of its mean on every case")
    return targets.exit_status


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
