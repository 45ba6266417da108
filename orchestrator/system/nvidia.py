"""The temperature and clock of NVIDIA's GPUs, from the library that comes with their driver."""

import ctypes

LIBRARY = "libnvidia-ml.so.1"
_SUCCESS = 0
# Each function with its selector: NVML_TEMPERATURE_GPU and NVML_CLOCK_SM.
_QUERIES = {
    "gpu_temperature_c": ("nvmlDeviceGetTemperature", 0),
    "gpu_clock_mhz": ("nvmlDeviceGetClockInfo", 1),
}


class Nvml:
    """Opened at the first reading and kept open, since opening is slow and a query is not."""

    def __init__(self) -> None:
        self._library: ctypes.CDLL | None = None
        self._devices: list[ctypes.c_void_p] | None = None

    def read(self) -> list[tuple[str, float]]:
        """A pair for each GPU and reading that it gives. None without the driver."""
        if self._devices is None:
            self._devices = self._open()
        readings, value = [], ctypes.c_uint()
        for device in self._devices:
            for name, (function, selector) in _QUERIES.items():
                query = getattr(self._library, function, None)
                if query and query(device, selector, ctypes.byref(value)) == _SUCCESS:
                    readings.append((name, float(value.value)))
        return readings

    def close(self) -> None:
        """Until the next reading. A GPU that any process has open cannot be reset."""
        if self._library is not None:
            self._library.nvmlShutdown()
        self._library = self._devices = None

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
