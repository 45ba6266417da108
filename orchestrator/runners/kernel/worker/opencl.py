"""The toolchain of arms that are OpenCL kernels."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyopencl as cl

from orchestrator.errors import suggest
from orchestrator.runners.kernel.recipes import OpenCLRecipe
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.runners.kernel.worker.opencl_arguments import OUTPUT, arguments_of
from orchestrator.runners.kernel.worker.opencl_device import (
    cache_bytes,
    kernels_of,
    queue_of,
    tick_seconds,
    upload,
)
from orchestrator.runners.kernel.worker.prepared import PreparedArm
from orchestrator.system.opencl import device_handles
from orchestrator.vocabulary import Scalar, spell
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.functions import WorkloadError
from orchestrator.workloads.interface import Launch, UnsupportedError
from orchestrator.workloads.work_sizes import evaluate, refuse_ragged_groups

_EVICT = """
kernel void evict(global uint16 *scratch) {
    if (scratch[get_global_id(0)].s0 == 0xdeadbeef) scratch[0] = 0;
}"""


@dataclass(frozen=True)
class _Step:
    kernel: cl.Kernel
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    stage: str | None
    arguments: list[Any]


class DeviceArm:
    has_setup = False

    def __init__(self, arm: OpenCLRecipe, inputs: ArmInputs, output: Array) -> None:
        self.device = arm.device
        self.inputs = inputs
        self.output_shape = output.shape
        defines = {**inputs.layout.defines, **dict(arm.tuning)}
        options = (*(_define(name, value) for name, value in defines.items()), *arm.options)
        named = f"#line 1 {json.dumps(arm.file_name, ensure_ascii=False)}\n{arm.source}"
        kernels = kernels_of(arm.device, named, options)
        self.steps = [
            self._step(launch, _kernel_named(launch.kernel or arm.kernel, kernels), output)
            for launch in _launches(arm, inputs, output)
        ]
        names = (a for step in self.steps for a in step.arguments if isinstance(a, str))
        arrays = dict.fromkeys(names)
        if arrays.pop(OUTPUT, "absent"):
            raise WorkloadError(
                "the kernel has nowhere to write its result. Give it a pointer that is not const "
                "and not named like an input; kernels run many times, so cannot work in place"
            )
        self.buffers: Sequence[str] = list(arrays)
        self.footprint = inputs.footprint(arrays)
        self.stages: Sequence[str] = [*dict.fromkeys(s.stage for s in self.steps if s.stage)]
        self.cache_bytes = cache_bytes(arm.device)
        self.may_load_lazily = arm.device.kind != "cpu"
        memory = int(device_handles()[arm.device.index].global_mem_size)
        self.device_memory_bytes = None if arm.device.kind == "cpu" else memory

    def load(self, copies: int, output: Array) -> "LoadedDeviceArm":
        return LoadedDeviceArm(self, copies, output)

    def _step(self, launch: Launch, kernel: cl.Kernel, output: Array) -> _Step:
        items = _sizes(launch.global_size)
        group = _sizes(launch.local_size) if launch.local_size else None
        if group is not None:
            device = device_handles()[self.device.index]
            most: Any = kernel.get_work_group_info(
                cl.kernel_work_group_info.WORK_GROUP_SIZE, device
            )
            _refuse_unfit_group(items, group, most)
        return _Step(kernel, items, group, launch.stage, arguments_of(kernel, self.inputs, output))


class LoadedDeviceArm:
    def __init__(self, arm: DeviceArm, copies: int, output: Array) -> None:
        self._device = arm.device
        self._queue = queue_of(arm.device)
        self._inputs = arm.inputs
        self.buffers = arm.buffers
        self._output = np.empty_like(output)
        self._scratch: tuple[cl.Kernel, cl.Buffer] | None = None
        self._events: list[cl.Event] = []
        self._tick_s = tick_seconds(arm.device)

        def buffers(rotating: bool) -> dict[str, cl.Buffer]:
            names = (name for name in arm.buffers if arm.inputs.rotates(name) == rotating)
            return {
                n: upload(arm.device, np.ascontiguousarray(arm.inputs.values[n])) for n in names
            }

        self._shared = {OUTPUT: upload(arm.device, output), **buffers(rotating=False)}
        self._copies = [buffers(rotating=True) for _ in range(copies)]
        self._steps = [(step, self._set_lasting_arguments(step)) for step in arm.steps]

    def launch(self, copy: int, stage: str | None = None) -> None:
        buffers = self._copies[copy]
        for step, rotating in self._steps:
            if stage is None or stage == step.stage:
                for index, name in rotating:
                    step.kernel.set_arg(index, buffers[name])
                self._events.append(
                    cl.enqueue_nd_range_kernel(
                        self._queue, step.kernel, step.global_size, step.local_size
                    )
                )

    def finish(self) -> None:
        self._queue.finish()

    def refuse_unfinished_work(self, call_again: Callable[[], float]) -> None:
        """A queue that has finished has none."""

    def device_seconds(self) -> float:
        events, self._events = self._events, []
        return sum(event.profile.end - event.profile.start for event in events) * self._tick_s

    def read(self, name: str, copy: int = 0) -> Array:
        array: Array = np.empty_like(self._inputs.values[name], order="C")
        cl.enqueue_copy(self._queue, array, self._buffer(name, copy))
        return array

    def write(self, copy: int, name: str, value: Array) -> None:
        cl.enqueue_copy(self._queue, self._buffer(name, copy), np.ascontiguousarray(value))

    def adopt(self, other: PreparedArm, copy: int = 0) -> Sequence[str] | None:
        assert isinstance(other, DeviceArm)
        old, new = self._inputs.values, other.inputs.values
        if (other.output_shape, other.buffers) != (self._output.shape, self.buffers) or any(
            (old[n].shape, old[n].dtype) != (new[n].shape, new[n].dtype) for n in self.buffers
        ):
            return None
        spoilt = {*other.inputs.changed, *other.inputs.layout.scratch}
        names = [name for name in self.buffers if new[name] is not old[name] or name in spoilt]
        for name in names:
            self.write(copy, name, new[name])
        self._inputs = other.inputs
        self._steps = [(step, self._set_lasting_arguments(step)) for step in other.steps]
        return names

    def read_output(self) -> Array:
        cl.enqueue_copy(self._queue, self._output, self._shared[OUTPUT])
        return self._output

    def write_output(self, output: Array) -> None:
        cl.enqueue_copy(self._queue, self._shared[OUTPUT], output)

    def evict(self, size: int) -> None:
        if self._scratch is None:
            kernel = kernels_of(self._device, _EVICT, ())["evict"]
            self._scratch = kernel, upload(self._device, np.ones(size, np.uint8))
            kernel.set_arg(0, self._scratch[1])
        cl.enqueue_nd_range_kernel(self._queue, self._scratch[0], (size // 64,), None).wait()

    def _buffer(self, name: str, copy: int) -> cl.Buffer:
        return self._shared[name] if name in self._shared else self._copies[copy][name]

    def _set_lasting_arguments(self, step: _Step) -> list[tuple[int, str]]:
        """Returns the others, which change with each launch."""
        rotating = []
        for index, argument in enumerate(step.arguments):
            if not isinstance(argument, str):
                step.kernel.set_arg(index, argument)
            elif argument in self._shared:
                step.kernel.set_arg(index, self._shared[argument])
            else:
                rotating.append((index, argument))
        return rotating


def _define(name: str, value: Scalar) -> str:
    return f"-D{name}={spell(int(value) if isinstance(value, bool) else value)}"


def _sizes(sizes: Sequence[int]) -> tuple[int, ...]:
    return tuple(map(int, np.atleast_1d(sizes)))


def _launches(arm: OpenCLRecipe, inputs: ArmInputs, output: Array) -> Sequence[Launch]:
    """The layout's, or a work-item per output; either way, with the sizes that the backend sets."""
    launches = inputs.layout.launches or [Launch((output.size,))]
    stated = {"global_size": arm.global_size, "local_size": arm.local_size}
    sizes: dict[str, Any] = {k: evaluate(v, inputs.values, k) for k, v in stated.items() if v}
    if sizes and len(launches) > 1:
        raise WorkloadError(f"{next(iter(sizes))}: the layout has several launches, and sizes each")
    return [replace(launch, **sizes) for launch in launches]


def _kernel_named(name: str | None, kernels: dict[str, cl.Kernel]) -> cl.Kernel:
    if name is None and len(kernels) != 1:
        raise WorkloadError(
            f"the source has {len(kernels)} kernels. Set `kernel` to one of: {', '.join(kernels)}"
            if kernels
            else "the source has no kernel"
        )
    if name is not None and name not in kernels:
        raise WorkloadError(f"the source has no kernel '{name}'. {suggest(name, kernels)}")
    return kernels[name or next(iter(kernels))]


def _refuse_unfit_group(items: tuple[int, ...], group: tuple[int, ...], most: int) -> None:
    if math.prod(group) > most:
        raise UnsupportedError(
            f"local_size {list(group)} is over the {most} work-items that this device allows. "
            "Lower it"
        )
    refuse_ragged_groups(items, group)
