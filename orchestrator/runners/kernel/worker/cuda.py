"""The toolchain of arms that are CUDA kernels."""

import ctypes
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from orchestrator.runners.kernel.recipes import CudaRecipe
from orchestrator.runners.kernel.source_tree import SourceTree
from orchestrator.runners.kernel.worker.arguments import arguments_of
from orchestrator.runners.kernel.worker.compiled import (
    CompiledArm,
    LoadedBuffers,
    Step,
    define_options,
    sized_launches,
    whole_numbers,
)
from orchestrator.runners.kernel.worker.cuda_compiler import Kernel, compiled, image_of
from orchestrator.runners.kernel.worker.cuda_driver import STREAM, Gpu, Memory, call, driver, gpu_at
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.runners.kernel.worker.prepared import Outputs
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.functions import WorkloadError
from orchestrator.workloads.interface import Launch, UnsupportedError
from orchestrator.workloads.work_sizes import evaluate

_WITHOUT_A_GPU = 80
_USUAL_BLOCKS = {1: (256,), 2: (16, 16), 3: (8, 8, 4)}
# It gives up after about 0.1 s, since the driver may wait for it: as when its queue is full.
_GATE = """
extern "C" __global__ void hold(const volatile int *is_open) {
    const long long start = clock64();
    while (!*is_open && clock64() - start < 200000000) {}
}"""


class _Function(NamedTuple):
    handle: Any
    geometry: tuple[int, ...]
    """The grid's three sizes, the block's three, and the bytes of dynamic shared memory."""


class CudaArm(CompiledArm):
    may_load_lazily = True
    device_memory_bytes: int | None

    def __init__(self, recipe: CudaRecipe, inputs: ArmInputs, outputs: Outputs) -> None:
        stated = dict(recipe.sizes)
        shared = sum(evaluate(stated.pop("shared_bytes"), inputs.values, "shared_bytes", least=0))
        launches = sized_launches(stated, inputs, outputs)
        wanted = tuple(launch.kernel or recipe.kernel for launch in launches)
        defines = define_options(inputs, recipe.tuning)
        try:
            self.gpu = gpu = gpu_at(recipe.ordinal)
        except UnsupportedError as error:
            for kernel in compiled(recipe.tree, defines, wanted, _WITHOUT_A_GPU)[1]:
                _arguments(kernel, inputs, outputs)
            raise UnsupportedError(f"it compiles, but {error}") from None
        image, kernels = compiled(recipe.tree, defines, wanted, gpu.architecture)
        steps = []
        for launch, kernel in zip(launches, kernels, strict=True):
            handle = call(driver.cuModuleGetFunction, _module(gpu, image), kernel.symbol.encode())
            function = _Function(handle, (*_grid_and_block(launch, handle, gpu), shared))
            _allow_shared_memory(handle, shared, gpu)
            steps.append(Step(function, _arguments(kernel, inputs, outputs), launch.stage))
        super().__init__(steps, inputs, outputs)
        self.cache_bytes = gpu.has("L2_CACHE_SIZE")
        self.device_memory_bytes = gpu.memory_bytes

    def load(self, copies: int, outputs: Outputs) -> "LoadedCudaArm":
        return LoadedCudaArm(self, copies, outputs)


class LoadedCudaArm(LoadedBuffers[Memory]):
    def __init__(self, arm: CudaArm, copies: int, outputs: Outputs) -> None:
        self._stopwatch = _stopwatch(arm.gpu)
        self._scratch: Memory | None = None
        super().__init__(arm, copies, outputs)

    def launch(self, copy: int, stage: str | None = None) -> None:
        for step, (pointers, _) in zip(self._steps, self._arguments[copy], strict=True):
            if stage is None or stage == step.stage:
                handle, geometry = step.kernel
                call(driver.cuLaunchKernel, handle, *geometry, STREAM, pointers, 0)

    def timed(self, batch: Sequence[int], stage: str | None) -> float:
        self._stopwatch.start()
        for copy in batch:
            self.launch(copy, stage)
        return self._stopwatch.stop()

    def finish(self) -> None:
        call(driver.cuCtxSynchronize)

    def evict(self, size: int) -> None:
        self._scratch = self._scratch or Memory(size)
        call(driver.cuMemsetD8, self._scratch.address, 0, size)
        self.finish()

    def _upload(self, array: Array) -> Memory:
        memory = Memory(array.nbytes)
        self._copy_in(memory, array)
        return memory

    def _copy_in(self, buffer: Memory, array: Array) -> None:
        call(driver.cuMemcpyHtoD, buffer.address, array.ctypes.data, array.nbytes)
        self.finish()  # the copy may still be on its way, and would be timed

    def _copy_out(self, buffer: Memory, array: Array) -> None:
        call(driver.cuMemcpyDtoH, array.ctypes.data, buffer.address, array.nbytes)

    def _bind(self, arm: CompiledArm) -> None:
        self._steps = arm.steps
        self._arguments = [[_packed(step, each) for step in arm.steps] for each in self._copies]


class _Stopwatch:
    """Holds the GPU until all launches are queued, so that its events time no wait for Python."""

    def __init__(self, gpu: Gpu) -> None:
        tree = SourceTree(((Path("/gate.cu"), _GATE),), ())
        module = _module(gpu, image_of(tree, (), (), gpu.architecture)[0])
        self._hold = call(driver.cuModuleGetFunction, module, b"hold")
        on_host = call(driver.cuMemHostAlloc, 4, driver.CU_MEMHOSTALLOC_DEVICEMAP)
        self._is_open = ctypes.c_int.from_address(int(on_host))
        on_gpu = int(call(driver.cuMemHostGetDevicePointer, on_host, 0))
        self._arguments = (on_gpu,), (ctypes.c_void_p,)
        self._events = [call(driver.cuEventCreate, 0) for _ in range(2)]

    def start(self) -> None:
        self._is_open.value = 0
        call(driver.cuLaunchKernel, self._hold, *6 * [1], 0, STREAM, self._arguments, 0)
        call(driver.cuEventRecord, self._events[0], STREAM)

    def stop(self) -> float:
        call(driver.cuEventRecord, self._events[1], STREAM)
        self._is_open.value = 1
        call(driver.cuCtxSynchronize)
        return float(call(driver.cuEventElapsedTime, *self._events)) / 1000


_stopwatch = cache(_Stopwatch)


@cache
def _module(gpu: Gpu, image: bytes) -> Any:
    """A worker serves one GPU, so its context stays the current one."""
    gpu.use()
    return call(driver.cuModuleLoadData, image)


def _arguments(kernel: Kernel, inputs: ArmInputs, outputs: Outputs) -> list[Any]:
    arguments = arguments_of(kernel.parameters, inputs, outputs)
    for parameter, size, value in zip(kernel.parameters, kernel.sizes, arguments, strict=True):
        given = inputs.values.get(parameter.name)
        is_typed = isinstance(given, np.generic) and given.nbytes == size
        if not (parameter.is_pointer or parameter.dtype or (is_typed and value is given)):
            raise WorkloadError(
                f"{parameter}, which is no plain number. Make that input a NumPy scalar of {size} "
                "bytes, or change the parameter's type"
            )
    return arguments


def _packed(step: Step, buffers: dict[str, Memory]) -> tuple[int, list[Array]]:
    """The address of an array of the arguments' addresses, and what keeps all those alive."""
    values = [
        np.array([buffers[each].address if each else 0], np.uint64)
        if isinstance(each, str | None)
        else np.array([each])
        for each in step.arguments
    ]
    pointers = np.array([value.ctypes.data for value in values], np.uint64)
    return pointers.ctypes.data, [pointers, *values]


def _grid_and_block(launch: Launch, function: Any, gpu: Gpu) -> tuple[int, ...]:
    threads = whole_numbers(launch.global_size)
    block = whole_numbers(launch.local_size or _USUAL_BLOCKS[len(threads)])
    threads, block = ((*each, 1, 1)[:3] for each in (threads, block))
    grid = tuple(-(-total // each) for total, each in zip(threads, block, strict=True))
    if math.prod(block) > (most := _attribute(function, "MAX_THREADS_PER_BLOCK")):
        raise UnsupportedError(
            f"local_size {list(block)} is over the {most} threads that this kernel allows. Lower it"
        )
    for kind, sizes in (("GRID", grid), ("BLOCK", block)):
        for axis, size in zip("XYZ", sizes, strict=True):
            if size > (most := gpu.has(f"MAX_{kind}_DIM_{axis}")):
                where = f"the {kind.lower()} has {size} in {axis.lower()}"
                raise UnsupportedError(f"{where}, and this GPU allows {most}")
    return *grid, *block


def _allow_shared_memory(function: Any, size: int, gpu: Gpu) -> None:
    """Beyond 48 KiB a kernel must ask. Arms can share a function, so its limit only rises."""
    if size <= _attribute(function, "MAX_DYNAMIC_SHARED_SIZE_BYTES"):
        return
    most = gpu.has("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN") - _attribute(function, "SHARED_SIZE_BYTES")
    if size > most:
        raise UnsupportedError(f"shared_bytes is {size:,}, and this GPU allows {most:,}. Lower it")
    limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    call(driver.cuFuncSetAttribute, function, limit, size)


def _attribute(function: Any, name: str) -> int:
    which = getattr(driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
    return int(call(driver.cuFuncGetAttribute, which, function))
