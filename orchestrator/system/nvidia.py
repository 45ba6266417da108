"""What NVIDIA's GPUs tell, through the library that comes with their driver."""

import ctypes
from collections.abc import Collection, Iterator

LIBRARY = "libnvidia-ml.so.1"
_SUCCESS = 0
# Each function with its selector: NVML_TEMPERATURE_GPU and NVML_CLOCK_SM.
_QUERIES = {
    "gpu_temperature_c": ("nvmlDeviceGetTemperature", 0),
    "gpu_clock_mhz": ("nvmlDeviceGetClockInfo", 1),
}
_PROCESS_LISTS = (
    "nvmlDeviceGetComputeRunningProcesses_v2",
    "nvmlDeviceGetGraphicsRunningProcesses_v2",
)
_MOST_PROCESSES = 256
_NOT_AVAILABLE = 2**64 - 1


class _Process(ctypes.Structure):
    _fields_ = (
        ("pid", ctypes.c_uint),
        ("bytes", ctypes.c_ulonglong),
        ("gpu_instance", ctypes.c_uint),
        ("compute_instance", ctypes.c_uint),
    )


class Nvml:
    """Opened at the first reading and kept open, since opening is slow and a query is not."""

    def __init__(self) -> None:
        self._library: ctypes.CDLL | None = None
        self._devices: list[ctypes.c_void_p] | None = None

    def read(self) -> list[tuple[str, float]]:
        """A pair for each GPU and reading that it gives. None without the driver."""
        readings, value = [], ctypes.c_uint()
        for _, device in self._named():
            for name, (function, selector) in _QUERIES.items():
                if self._ask(function, device, selector, ctypes.byref(value)):
                    readings.append((name, float(value.value)))
        return readings

    def has_devices(self) -> bool:
        return any(self._named())

    def joules(self) -> dict[str, float]:
        """By GPU, since its driver was loaded. Volta and later count them."""
        millijoules = ctypes.c_ulonglong()
        return {
            name: millijoules.value / 1e3
            for name, device in self._named()
            if self._ask("nvmlDeviceGetTotalEnergyConsumption", device, ctypes.byref(millijoules))
        }

    def memory_of(self, pids: Collection[int]) -> dict[str, int]:
        """Bytes by GPU. A process that is in both of its lists counts once."""
        held = {}
        for name, device in self._named():
            by_pid: dict[int, int] = {}
            for function in _PROCESS_LISTS:
                count, processes = ctypes.c_uint(_MOST_PROCESSES), (_Process * _MOST_PROCESSES)()
                if self._ask(function, device, ctypes.byref(count), processes):
                    by_pid |= {each.pid: each.bytes for each in processes[: count.value]}
            held[name] = sum(n for pid, n in by_pid.items() if pid in pids and n != _NOT_AVAILABLE)
        return held

    def close(self) -> None:
        """Until the next reading. A GPU that any process has open cannot be reset."""
        if self._library is not None:
            self._library.nvmlShutdown()
        self._library = self._devices = None

    def _named(self) -> Iterator[tuple[str, ctypes.c_void_p]]:
        if self._devices is None:
            self._devices = self._open()
        return ((f"nvidia{index}", device) for index, device in enumerate(self._devices))

    def _ask(self, function: str, *arguments: object) -> bool:
        query = getattr(self._library, function, None)
        return query is not None and query(*arguments) == _SUCCESS

    def _open(self) -> list[ctypes.c_void_p]:
        try:
            library = ctypes.CDLL(LIBRARY)
        except OSError:
            return []
        if library.nvmlInit_v2() != _SUCCESS:
            return []
        self._library, count = library, ctypes.c_uint()
        library.nvmlDeviceGetCount_v2(ctypes.byref(count))
        devices = [ctypes.c_void_p() for _ in range(count.value)]
        return [
            device
            for index, device in enumerate(devices)
            if library.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device)) == _SUCCESS
        ]


NVML = Nvml()
"""The library's state belongs to the process, so there is one."""
