"""What changes from moment to moment: load, temperature and clock."""

import os
import time
from pathlib import Path

from orchestrator.system.nvidia import NVML
from orchestrator.system.sources import number_in, text_of

_SENSORS = {
    "cpu_temperature_c": (("k10temp", "coretemp", "zenpower", "cpu_thermal"), "temp1_input", 1e-3),
    "gpu_temperature_c": (("amdgpu", "nouveau", "xe", "i915"), "temp1_input", 1e-3),
    "gpu_clock_mhz": (("amdgpu",), "freq1_input", 1e-6),
}
_MOST_CLOCKS_READ = 16
# A sensor can take milliseconds to answer, which would be felt between very short jobs.
_FRESH_FOR_S = 0.1
_LARGEST_SHARE_OF_TIME = 0.02
_STALE_AFTER_S = 2.0


class Conditions:
    def __init__(self, root: Path = Path("/")) -> None:
        chips = {chip: text_of(chip / "name") for chip in (root / "sys/class/hwmon").glob("hwmon*")}
        self._files = {
            reading: ([chip / file for chip, name in chips.items() if name in names], scale)
            for reading, (names, file, scale) in _SENSORS.items()
        }
        clocks = sorted(root.glob("sys/devices/system/cpu/cpufreq/policy*/scaling_cur_freq"))
        self._files["cpu_clock_mhz"] = (clocks[:_MOST_CLOCKS_READ], 1e-3)
        self._latest: dict[str, float] = {}
        self._stale_at = 0.0

    def read(self) -> dict[str, float]:
        """Of several sensors, the highest."""
        if (started := time.monotonic()) >= self._stale_at:
            self._latest = {"load": round(os.getloadavg()[0], 2)}
            for reading, (files, scale) in self._files.items():
                if values := [value for value in map(number_in, files) if value is not None]:
                    self._latest[reading] = round(max(values) * scale, 1)
            for reading, value in NVML.read():
                self._latest[reading] = max(value, self._latest.get(reading, value))
            now = time.monotonic()
            pause_s = min((now - started) / _LARGEST_SHARE_OF_TIME, _STALE_AFTER_S)
            self._stale_at = now + max(pause_s, _FRESH_FOR_S)
        return self._latest
