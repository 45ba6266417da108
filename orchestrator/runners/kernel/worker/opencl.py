"""The toolchain of arms that are OpenCL kernels."""

import json
import math
from typing import Any

import numpy as np
import pyopencl as cl

from orchestrator.runners.kernel.recipes import OpenCLRecipe
from orchestrator.runners.kernel.worker.arguments import arguments_of
from orchestrator.runners.kernel.worker.compiled import (
    CompiledArm,
    LoadedBuffers,
    Step,
    define_options,
    kernel_named,
    sized_launches,
    whole_numbers,
)
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.runners.kernel.worker.opencl_arguments import parameters_of
from orchestrator.runners.kernel.worker.opencl_device import (
    cache_bytes,
    kernels_of,
    queue_of,
    tick_seconds,
    upload,
)
from orchestrator.runners.kernel.worker.prepared import Outputs
from orchestrator.system.opencl import device_handles
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.interface import Launch, UnsupportedError
from orchestrator.workloads.work_sizes import refuse_ragged_groups

_EVICT = """
kernel void evict(global uint16 *scratch) {
    if (scratch[get_global_id(0)].s0 == 0xdeadbeef) scratch[0] = 0;
}"""


class DeviceArm(CompiledArm):
    def __init__(self, arm: OpenCLRecipe, inputs: ArmInputs, outputs: Outputs) -> None:
        self.device = arm.device
        options = (*define_options(inputs, arm.tuning), *arm.options)
        named = f"#line 1 {json.dumps(arm.file_name, ensure_ascii=False)}\n{arm.source}"
        kernels = kernels_of(arm.device, named, options)
        stated = {"global_size": arm.global_size, "local_size": arm.local_size}
        steps = []
        for launch in sized_launches(stated, inputs, outputs):
            kernel = kernels[kernel_named(launch.kernel or arm.kernel, kernels)]
            sizes = self._sizes(launch, kernel)
            arguments = arguments_of(parameters_of(kernel), inputs, outputs)
            steps.append(Step(kernel, arguments, launch.stage, *sizes))
        super().__init__(steps, inputs, outputs)
        self.cache_bytes = cache_bytes(arm.device)
        self.may_load_lazily = arm.device.kind != "cpu"
        memory = int(device_handles()[arm.device.index].global_mem_size)
        self.device_memory_bytes = None if arm.device.kind == "cpu" else memory

    def load(self, copies: int, outputs: Outputs) -> "LoadedDeviceArm":
        return LoadedDeviceArm(self, copies, outputs)

    def _sizes(
        self, launch: Launch, kernel: cl.Kernel
    ) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
        items = whole_numbers(launch.global_size)
        group = whole_numbers(launch.local_size) if launch.local_size else None
        if group is not None:
            device = device_handles()[self.device.index]
            most: Any = kernel.get_work_group_info(
                cl.kernel_work_group_info.WORK_GROUP_SIZE, device
            )
            _refuse_unfit_group(items, group, most)
        return items, group


class LoadedDeviceArm(LoadedBuffers[cl.Buffer]):
    def __init__(self, arm: DeviceArm, copies: int, outputs: Outputs) -> None:
        self._device = arm.device
        self._queue = queue_of(arm.device)
        self._scratch: tuple[cl.Kernel, cl.Buffer] | None = None
        self._events: list[cl.Event] = []
        self._tick_s = tick_seconds(arm.device)
        super().__init__(arm, copies, outputs)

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

    def device_seconds(self) -> float:
        events, self._events = self._events, []
        return sum(event.profile.end - event.profile.start for event in events) * self._tick_s

    def evict(self, size: int) -> None:
        if self._scratch is None:
            kernel = kernels_of(self._device, _EVICT, ())["evict"]
            self._scratch = kernel, upload(self._device, np.ones(size, np.uint8))
            kernel.set_arg(0, self._scratch[1])
        cl.enqueue_nd_range_kernel(self._queue, self._scratch[0], (size // 64,), None).wait()

    def _upload(self, array: Array) -> cl.Buffer:
        return upload(self._device, array)

    def _copy_in(self, buffer: cl.Buffer, array: Array) -> None:
        cl.enqueue_copy(self._queue, buffer, array)

    def _copy_out(self, buffer: cl.Buffer, array: Array) -> None:
        cl.enqueue_copy(self._queue, array, buffer)

    def _bind(self, arm: CompiledArm) -> None:
        self._steps = [(step, self._set_lasting_arguments(step)) for step in arm.steps]

    def _set_lasting_arguments(self, step: Step) -> list[tuple[int, str]]:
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


def _refuse_unfit_group(items: tuple[int, ...], group: tuple[int, ...], most: int) -> None:
    if math.prod(group) > most:
        raise UnsupportedError(
            f"local_size {list(group)} is over the {most} work-items that this device allows. "
            "Lower it"
        )
    refuse_ragged_groups(items, group)
