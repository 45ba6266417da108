"""Which of the paths of kernels/isa.cl this CPU can run."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from orchestrator.system.sources import text_of

_AVX2 = {"avx2", "fma", "f16c"}
_AVX512 = _AVX2 | {"avx512f", "avx512bw", "avx512vl", "avx512dq"}
PATHS: dict[str, set[str]] = {
    "portable": set(),
    "AVX2": _AVX2,
    "AVX-VNNI": _AVX2 | {"avx_vnni"},
    "AVX-512": _AVX512,
    "AVX-512 VNNI": _AVX512 | {"avx512_vnni"},
}
"""The flags that each needs. A path's place here is its CPU_ISA, and the later is the faster."""


@cache
def cpu_flags(root: Path = Path("/")) -> frozenset[str]:
    info = text_of(root / "proc/cpuinfo") or ""
    line = re.search(r"^(?:flags|Features)\s*: (.+)", info, re.MULTILINE)  # x86, or ARM
    return frozenset(line[1].split() if line else ())


def paths_of(flags: Collection[str]) -> list[int]:
    return [number for number, needed in enumerate(PATHS.values()) if needed <= set(flags)]


def has_sixteen_lanes() -> bool:
    return cpu_flags() >= _AVX512
