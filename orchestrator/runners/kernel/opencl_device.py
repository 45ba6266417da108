"""OpenCL devices, with a queue each, and the programs built for them."""

import re
from functools import cache

import pyopencl as cl

from orchestrator.runners.kernel.caches import cpu_cache_bytes
from orchestrator.runners.kernel.prepared import ArmError
from orchestrator.system.opencl import Device, device_handles
from orchestrator.workloads.arrays import Array

# GPU drivers report their first-level cache, or none, in place of the last.
_ASSUMED_GPU_CACHE_BYTES = 128 * 2**20
_COMPILER_ERROR = re.compile(r"([^\s/]*):(\d+):\d+.*?: (?:error: )?(.+)")


@cache
def queue_of(device: Device) -> cl.CommandQueue:
    context = cl.Context([device_handles()[device.index]])
    return cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)


def cache_bytes(device: Device) -> int:
    if device.kind == "cpu":
        return cpu_cache_bytes()
    return max(int(device_handles()[device.index].global_mem_cache_size), _ASSUMED_GPU_CACHE_BYTES)


def upload(device: Device, array: Array) -> cl.Buffer:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(queue_of(device).context, flags, hostbuf=array)


@cache
def build(device: Device, source: str, options: tuple[str, ...]) -> dict[str, cl.Kernel]:
    """The source's kernels, by name."""
    try:
        program = cl.Program(queue_of(device).context, source)
        program.build(["-cl-kernel-arg-info", *options])
    except cl.RuntimeError as error:
        log = str(error)
        cause = f"the kernel does not compile: {_first_error(log, source)}"
        said = log.partition("Build on")[2].partition("\n")[2].partition("(options:")[0]
        raise ArmError("load_error", cause, said.strip() or log) from None
    return {name: cl.Kernel(program, name) for name in program.kernel_names.split(";") if name}


def _first_error(log: str, source: str) -> str:
    errors = [line for line in log.partition("Build on")[2].splitlines() if "error" in line]
    if not (found := _COMPILER_ERROR.search("\n".join(errors))):
        return log.splitlines()[0]
    file, line, message = found.groups()
    # The driver's name for the source means nothing to the user; those from #line do.
    return f"{file}, line {line}: {message}" if f'"{file}"' in source else f"line {line}: {message}"
