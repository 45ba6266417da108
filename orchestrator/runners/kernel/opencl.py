"""Arms that are OpenCL kernels."""

import re
from functools import cache
from typing import Any, Literal

import numpy as np
import pyopencl as cl

from orchestrator.errors import suggest
from orchestrator.runners.kernel.caches import cpu_cache_bytes
from orchestrator.runners.kernel.messages import Device, OpenCLArm
from orchestrator.runners.kernel.prepared import ArmError
from orchestrator.workloads.interface import Array, Launch, Output, Weights

# GPU drivers report their first-level cache, or none, in place of the last.
_ASSUMED_GPU_CACHE_BYTES = 128 * 2**20
_EVICT = """
kernel void evict(global uint16 *scratch) {
    if (scratch[get_global_id(0)].s0 == 0xdeadbeef) scratch[0] = 0;
}"""


@cache
def _all_devices() -> list[cl.Device]:
    try:
        return [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.LogicError:  # how the loader says that it has no platform
        return []


def list_devices() -> list[Device]:
    def kind(device: cl.Device) -> Literal["gpu", "cpu", "other"]:
        if device.type & cl.device_type.CPU:
            return "cpu"
        return "gpu" if device.type & cl.device_type.GPU else "other"

    return [
        Device(
            device.name.strip(), device.platform.name, kind(device), device.driver_version, index
        )
        for index, device in enumerate(_all_devices())
    ]


@cache
def _queue(device: Device) -> cl.CommandQueue:
    context = cl.Context([_all_devices()[device.index]])
    return cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)


@cache
def _compile(device: Device, source: str, options: tuple[str, ...], name: str) -> cl.Kernel:
    try:
        program = cl.Program(_queue(device).context, source).build(list(options))
    except cl.RuntimeError as error:
        log = str(error)
        first_error = re.search(r"(\d+):\d+.*?: (?:error: )?(.+)", log.partition("Build on")[2])
        detail = f"line {first_error[1]}: {first_error[2]}" if first_error else log.splitlines()[0]
        raise ArmError("load_error", f"the kernel does not compile: {detail}", log) from None
    names = [name for name in program.kernel_names.split(";") if name]
    if name not in names:
        raise ArmError("load_error", f"the source has no kernel '{name}'. {suggest(name, names)}")
    return cl.Kernel(program, name)


class DeviceArm:
    def __init__(self, arm: OpenCLArm, launch: Launch) -> None:
        defines = (f"-D{name}={value}" for name, value in launch.defines.items())
        self.device = arm.device
        self.launch = launch
        self.kernel = _compile(arm.device, arm.source, (*defines, *arm.options), arm.kernel)
        if self.kernel.num_args != len(launch.arguments):
            raise ArmError(
                "load_error",
                f"kernel '{arm.kernel}' takes {self.kernel.num_args} arguments, "
                f"but layout '{arm.layout}' passes {len(launch.arguments)}",
            )
        arguments = launch.arguments
        self.weight_bytes = sum(a.array.nbytes for a in arguments if isinstance(a, Weights))
        self.activation_bytes = sum(a.nbytes for a in arguments if isinstance(a, np.ndarray))
        reported = _all_devices()[arm.device.index].global_mem_cache_size
        is_cpu = arm.device.kind == "cpu"
        self.cache_bytes = cpu_cache_bytes() if is_cpu else max(reported, _ASSUMED_GPU_CACHE_BYTES)

    def load(self, copies: int, output: Array) -> "LoadedDeviceArm":
        return LoadedDeviceArm(self, copies, output)


class LoadedDeviceArm:
    def __init__(self, arm: DeviceArm, copies: int, output: Array) -> None:
        self._arm = arm
        self._queue = _queue(arm.device)
        self._output = output
        self._output_buffer = self._upload(output)
        self._scratch: cl.Buffer | None = None
        self._events: list[cl.Event] = []
        arguments = arm.launch.arguments
        weights = {i: a.array for i, a in enumerate(arguments) if isinstance(a, Weights)}
        self._shared = {i: self._bind(a) for i, a in enumerate(arguments) if i not in weights}
        for index, argument in self._shared.items():
            arm.kernel.set_arg(index, argument)
        self._copies = [
            [(index, self._upload(array)) for index, array in weights.items()]
            for _ in range(copies)
        ]

    def launch(self, copy: int) -> None:
        kernel, launch = self._arm.kernel, self._arm.launch
        for index, buffer in self._copies[copy]:
            kernel.set_arg(index, buffer)
        self._events.append(
            cl.enqueue_nd_range_kernel(self._queue, kernel, launch.global_size, launch.local_size)
        )

    def finish(self) -> None:
        self._queue.finish()

    def device_seconds(self) -> float:
        events, self._events = self._events, []
        return sum(event.profile.end - event.profile.start for event in events) / 1e9

    def read_output(self) -> Array:
        cl.enqueue_copy(self._queue, self._output, self._output_buffer)
        return self._output

    def evict(self, size: int) -> None:
        if self._scratch is None:
            self._scratch = self._upload(np.ones(size, np.uint8))
        kernel = _compile(self._arm.device, _EVICT, (), "evict")
        kernel.set_arg(0, self._scratch)
        cl.enqueue_nd_range_kernel(self._queue, kernel, (size // 64,), None).wait()

    def _bind(self, argument: object) -> Any:
        if isinstance(argument, Output):
            return self._output_buffer
        return self._upload(argument) if isinstance(argument, np.ndarray) else argument

    def _upload(self, array: Array) -> cl.Buffer:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self._queue.context, flags, hostbuf=array)
