"""OpenCL devices, with a queue each, and the programs built for them."""

import re
import time
from functools import cache

import numpy as np
import pyopencl as cl

from orchestrator.runners.kernel.worker.caches import cpu_cache_bytes
from orchestrator.runners.kernel.worker.prepared import ArmError
from orchestrator.system.instructions import PATHS, cpu_flags, paths_of
from orchestrator.system.opencl import Device, device_handles
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.interface import UnsupportedError

# GPU drivers report their first-level cache, or none, in place of the last.
_ASSUMED_GPU_CACHE_BYTES = 128 * 2**20
_CLOCKS_COMPARED_OVER_S = 0.05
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
def tick_seconds(device: Device) -> float:
    """The unit of its events' times. It should be a nanosecond, but on Apple silicon is 42."""
    if device.kind == "cpu":
        return 1e-9
    queue, word = queue_of(device), np.zeros(1, np.uint32)
    buffer, readings = upload(device, word), []
    for pause_s in (0, _CLOCKS_COMPARED_OVER_S, 0):  # the first copy may be slow to start
        event = cl.enqueue_copy(queue, buffer, word)
        readings.append((time.perf_counter(), event.profile.end))
        time.sleep(pause_s)
    (then_s, then), (now_s, now) = readings[1:]
    return unit_of(now_s - then_s, now - then)


def unit_of(seconds: float, ticks: int) -> float:
    """The standard's nanosecond, unless the device's clock is far from it."""
    return seconds / ticks if 0 < ticks * 1e-9 < seconds / 8 else 1e-9


def kernels_of(device: Device, source: str, options: tuple[str, ...]) -> dict[str, cl.Kernel]:
    """By name. A kernel object holds its arguments, so each arm gets objects of its own."""
    program = _build(device, source, _with_instruction_set(device, source, options))
    return {name: cl.Kernel(program, name) for name in program.kernel_names.split(";") if name}


def _with_instruction_set(device: Device, source: str, options: tuple[str, ...]) -> tuple[str, ...]:
    """CPU_ISA is the best that the CPU has, and READS_FAR suits it, unless the arm sets them."""
    if "CPU_ISA" not in source:
        return options
    flags = cpu_flags() if device.kind == "cpu" else frozenset()
    if "amx_tile" in flags and "READS_FAR" not in " ".join(options):
        options = (*options, "-DREADS_FAR=1")  # AMX only marks the Xeons that it was tuned for
    usable = paths_of(flags)
    if not (asked := re.findall(r"-D\s*CPU_ISA=(\S*)", " ".join(options))):
        return (*options, f"-DCPU_ISA={usable[-1]}")
    if asked[-1] not in map(str, usable):
        choices = ", ".join(f"{number} ({list(PATHS)[number]})" for number in usable)
        raise UnsupportedError(f"this device cannot run CPU_ISA={asked[-1]}. It has {choices}")
    return options


@cache
def _build(device: Device, source: str, options: tuple[str, ...]) -> cl.Program:
    try:
        program = cl.Program(queue_of(device).context, source)
        program.build(["-cl-kernel-arg-info", *options])
    except cl.RuntimeError as error:
        log = str(error)
        cause = f"the kernel does not compile: {_first_error(log, source)}"
        said = log.partition("Build on")[2].partition("\n")[2].partition("(options:")[0]
        raise ArmError("load_error", cause, said.strip() or log) from None
    return program


def _first_error(log: str, source: str) -> str:
    errors = [line for line in log.partition("Build on")[2].splitlines() if "error" in line]
    if not (found := _COMPILER_ERROR.search("\n".join(errors))):
        return log.splitlines()[0]
    file, line, message = found.groups()
    # The driver's name for the source means nothing to the user; those from #line do.
    return f"{file}, line {line}: {message}" if f'"{file}"' in source else f"line {line}: {message}"
