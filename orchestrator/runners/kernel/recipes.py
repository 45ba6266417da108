"""What a worker needs to make an arm. Each kernel language has a recipe, and a toolchain for it."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

from orchestrator.runners.kernel.source_tree import SourceTree
from orchestrator.system.opencl import Device
from orchestrator.vocabulary import Params, Scalar
from orchestrator.workloads.functions import Function

Tolerance = float | dict[str, float] | None
"""For all outputs, or for some by name."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    TOOLCHAIN: ClassVar[str]
    """Its PreparedArm, as `module:Class`."""
    CRASH_ADVICE: ClassVar[str | None] = None
    OWN_CLOCK: ClassVar[Literal["wall", "device"] | None] = None
    """That on which its loaded arm times a batch itself, if it is SelfTiming."""

    layout: Function | None
    tuning: tuple[tuple[str, Scalar], ...]
    """The backend's defines or arguments."""
    tolerance: Tolerance
    device: Device | None
    """The one whose ceilings bound it, if that is known."""

    @property
    def functions(self) -> list[Function]:
        """All the Python that it runs, in the order in which to import it."""
        return [self.layout] if self.layout else []

    @property
    def company(self) -> object:
        """Arms with the same company share a worker. With None, an arm has its own."""
        return None

    @property
    def is_users_code(self) -> bool:
        """Whether what is timed can keep state in its process, as a module's globals do."""
        return False

    @property
    def is_shipped(self) -> bool:
        """Whether it is known to take no shortcuts. A kernel's file is there to be edited."""
        return False

    @property
    def has_shipped_setup(self) -> bool:
        return False

    @property
    def facts(self) -> dict[str, float]:
        """For each of its jobs."""
        return {}

    @property
    def caveats(self) -> dict[str, str]:
        return {}

    def ways_to_run(self, case: Params) -> list[Self]:
        """The fastest that is supported will be timed. If any is, the first must be."""
        return [self]


@dataclass(frozen=True, kw_only=True)
class OpenCLRecipe(Recipe):
    TOOLCHAIN = "orchestrator.runners.kernel.worker.opencl:DeviceArm"
    CRASH_ADVICE = (
        "The kernel most likely went outside a buffer. Check global_size, which by default is a "
        "work-item per output, and that surplus work-items return; Oclgrind finds the line"
    )

    device: Device
    source: str
    file_name: str
    kernel: str | None
    global_size: tuple[str, ...]
    local_size: tuple[str, ...]
    options: tuple[str, ...]

    @property
    def company(self) -> object:
        """A driver is slow to start, and tuning can have hundreds of arms."""
        return "opencl", *(each.module for each in self.functions if not each.is_shipped)


@dataclass(frozen=True, kw_only=True)
class PythonRecipe(Recipe):
    TOOLCHAIN = "orchestrator.runners.kernel.worker.host:HostArm"

    stages: tuple[Function, ...]
    setup: Function | None
    synchronize: Function | None

    @property
    def functions(self) -> list[Function]:
        return [*self.stages, *filter(None, (self.setup, self.synchronize, self.layout))]

    @property
    def is_users_code(self) -> bool:
        return not all(stage.is_shipped for stage in self.stages)

    @property
    def is_shipped(self) -> bool:
        return all(each.is_shipped for each in self.functions)

    @property
    def has_shipped_setup(self) -> bool:
        return self.setup is not None and self.is_shipped


@dataclass(frozen=True, kw_only=True)
class GgmlRecipe(Recipe):
    TOOLCHAIN = "orchestrator.runners.kernel.worker.ggml:GgmlArm"
    CRASH_ADVICE = (
        "After an illegal instruction, build ggml again on this machine. "
        "On a CPU with AMX, GCC 12 miscompiles it, and GCC 14 does not"
    )
    # ggml rounds activations to the precision of the weights: 8 bits, if those are quantised.
    _TOLERANCES: ClassVar = {"f32": 1e-4, "f16": 5e-3}
    _TOLERANCE_OF_8_BITS: ClassVar = 0.08
    _TRANSPOSING: ClassVar = Function(f"{__package__}.worker.ggml_operations", "transposed_values")

    workload: str | None
    """None leaves it to each case."""
    files: tuple[str, ...]
    """The base library, then the CPU's, of which a build may have several variants."""
    sha256: str
    repack: bool | None
    flash_attn: bool | None
    unused_features: tuple[str, ...]
    """Of this CPU."""

    @property
    def facts(self) -> dict[str, float]:
        chosen = {"repack": self.repack, "flash_attn": self.flash_attn}
        return {name: float(value) for name, value in chosen.items() if value is not None}

    @property
    def caveats(self) -> dict[str, str]:
        text = (
            f"its ggml was built without {', '.join(self.unused_features)}, which this CPU has, so "
            "it may be far slower than ggml can be. Build it here with -DGGML_NATIVE=ON."
        )
        return {"built_for_less": text} if self.unused_features else {}

    def ways_to_run(self, case: Params) -> list[Self]:
        own = replace(self, workload=self.workload or str(case["workload"]))
        if own.workload == "mul_mat":
            usual = self._TOLERANCES.get(str(case["type"]), self._TOLERANCE_OF_8_BITS)
            own = replace(own, tolerance=self.tolerance or usual, flash_attn=None)
            return [replace(own, repack=r) for r in (False, True) if self.repack in (None, r)]
        # Most builds add up the values in float16, and err by 0.06 at 32,768 tokens.
        usual = min(0.01 + 0.0015 * int(case["tokens"]) ** 0.5, 0.9)
        own = replace(own, tolerance=self.tolerance or usual, repack=None)
        return [
            replace(own, flash_attn=flash, layout=None if flash else self._TRANSPOSING)
            for flash in (True, False)
            if self.flash_attn in (None, flash)
        ]


@dataclass(frozen=True, kw_only=True)
class CRecipe(Recipe):
    """Each has a process of its own: -ffast-math changes how the whole of one rounds."""

    TOOLCHAIN = "orchestrator.runners.kernel.worker.c:CArm"
    CRASH_ADVICE = (
        "Most likely the function went outside an array or failed an assertion, or, after an "
        "illegal instruction, `flags` ask for more than this CPU has"
    )
    OWN_CLOCK = "wall"

    tree: SourceTree
    kernel: str | None
    compiler: tuple[str, ...]

    @property
    def is_users_code(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class CudaRecipe(Recipe):
    TOOLCHAIN = "orchestrator.runners.kernel.worker.cuda:CudaArm"
    OWN_CLOCK = "device"

    tree: SourceTree
    kernel: str | None
    ordinal: int
    sizes: dict[str, tuple[str, ...]]

    @property
    def company(self) -> object:
        """A context is slow to start, and takes some hundred megabytes of the GPU's memory."""
        return "cuda", self.ordinal, *(e.module for e in self.functions if not e.is_shipped)
