"""The settings of `ggml` backends, and finding a build's libraries."""

import json
import subprocess
import sys
from collections.abc import Sequence, Set
from functools import cache
from pathlib import Path
from typing import Self

from orchestrator.errors import UsageError
from orchestrator.runners.files import digest_of
from orchestrator.runners.kernel.arm_files import ArmFiles
from orchestrator.runners.kernel.devices import cpu_device
from orchestrator.runners.kernel.recipes import GgmlRecipe, Recipe
from orchestrator.runners.kernel.settings import KernelBackend
from orchestrator.spec.config import Config
from orchestrator.spec.metrics import CPU_SECONDS, SECONDS
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import Text
from orchestrator.system.instructions import cpu_flags
from orchestrator.system.resources import CPU
from orchestrator.vocabulary import Params

_WORKLOADS = ("mul_mat", "decode_attention")
_DESCRIBER = "orchestrator.runners.kernel.worker.ggml_library"
_LONGEST_LOADING_S = 60
_SUBFOLDERS = (".", "bin", "lib", "lib64", "build/bin")
# Linux's name for each feature that matters to ggml's speed, and ggml's.
_FEATURES = {
    "avx2": "AVX2",
    "fma": "FMA",
    "f16c": "F16C",
    "avx_vnni": "AVX_VNNI",
    "avx512f": "AVX512",
    "avx512_vnni": "AVX512_VNNI",
    "amx_int8": "AMX_INT8",
    "asimddp": "DOTPROD",
    "i8mm": "MATMUL_INT8",
}


class GgmlBackend(KernelBackend):
    METRICS = (SECONDS, CPU_SECONDS)

    library: Text | None = None
    repack: bool | None = None
    flash_attn: bool | None = None
    """Each by default is whichever is faster on the case."""

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        name, _ = self._workload(config, origin, where)
        if name not in (None, *_WORKLOADS):
            raise UsageError(f"{where}.workload: ggml runs {' and '.join(_WORKLOADS)}.")
        if self.layout is not None:
            raise UsageError(f"{where}.layout: ggml lays out its own tensors; see `repack`.")
        for key, workload in (("repack", "mul_mat"), ("flash_attn", "decode_attention")):
            if getattr(self, key) is not None and name not in (None, workload):
                raise UsageError(f"{where}.{key}: it applies only to the workload {workload}.")
        if not self.library:
            raise UsageError(
                f"{where}.library: name the folder that holds a llama.cpp build's libggml-base and "
                "libggml-cpu, such as llama.cpp/build/bin. The shipped backends take it from the "
                "environment variable GGML_LIB_DIR."
            )
        if (folder := origin.find(self.library)) is None or not find_libraries(folder):
            raise UsageError(
                f"{where}.library: there are no libggml-base and libggml-cpu in {self.library}. "
                "Name the folder of a build that was made with -DBUILD_SHARED_LIBS=ON."
            )
        return self.model_copy(update={"workload": name, "library": str(folder)})

    @property
    def workloads(self) -> Sequence[str]:
        return super().workloads or _WORKLOADS

    def applies_to(self, case: Params, config: Config) -> bool:
        return case.get("workload", config.workload) in self.workloads

    def resources(self) -> frozenset[str]:
        return frozenset([CPU])

    def recipe(self, files: ArmFiles, threads: int) -> tuple[Recipe | None, Params]:
        paths = find_libraries(Path(str(self.library)))
        libraries, sha256 = tuple(map(str, paths)), digest_of(paths)
        facts = _describe(libraries, sha256)
        recipe = GgmlRecipe(
            layout=None,
            tuning=(),
            tolerance=self.tolerance,
            device=cpu_device(),
            workload=self.workload,
            files=libraries,
            sha256=sha256,
            repack=self.repack,
            flash_attn=self.flash_attn,
            unused_features=unused_features({*facts["cpu_features"].split()}, cpu_flags()),
        )
        return recipe, {"device": "cpu", "threads": threads, "library_sha256": sha256, **facts}


def find_libraries(build: Path) -> list[Path]:
    """The base library, then the CPU's: the variants that official builds have, or the one."""

    def first(pattern: str) -> list[Path]:
        folders = (build / each for each in _SUBFOLDERS)
        found = (sorted(filter(_is_shared_library, folder.glob(pattern))) for folder in folders)
        return next(filter(None, found), [])

    # The shortest name is the link to the latest, where an older version lies beside it.
    base, cpu = (sorted(first(f"libggml-{part}.*"), key=_length)[:1] for part in ("base", "cpu"))
    cpu = first("libggml-cpu-*.so") or cpu
    return base + cpu if base and cpu else []


def unused_features(built_with: Set[str], flags: Set[str]) -> tuple[str, ...]:
    covered = {*built_with, *(["AVX_VNNI"] if "AVX512_VNNI" in built_with else [])}
    return tuple(name for flag, name in _FEATURES.items() if flag in flags and name not in covered)


def _is_shared_library(path: Path) -> bool:
    return path.is_file() and not {".so", ".dylib"}.isdisjoint(path.suffixes)


def _length(path: Path) -> int:
    return len(path.name)


@cache
def _describe(libraries: tuple[str, ...], sha256: str) -> dict[str, str]:
    """In another process, since loading a library may crash."""
    argv = [sys.executable, "-P", "-m", _DESCRIBER, *libraries]
    done = subprocess.run(
        argv,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
        timeout=_LONGEST_LOADING_S,
    )
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        cause = said or "it crashed, as one that was built for another CPU does"
        raise UsageError(
            f"library: the ggml in {Path(libraries[0]).parent} does not load: {cause}."
        )
    facts: dict[str, str] = json.loads(done.stdout.splitlines()[-1])
    return facts
