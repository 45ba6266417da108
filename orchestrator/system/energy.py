"""The energy that the CPU and each GPU have used, where a sensor can be read."""

import time
from pathlib import Path

from orchestrator.system.nvidia import NVML
from orchestrator.system.resources import CPU
from orchestrator.system.sources import number_in, text_of

_MICRO = 1e-6


class EnergyMeters:
    """Read them often: RAPL's counters wrap, and amdgpu gives only its power of the moment."""

    def __init__(self, root: Path = Path("/")) -> None:
        zones = sorted(root.glob("sys/class/powercap/intel-rapl:*"))
        # A package includes its cores but not its memory, and `psys` includes the packages.
        self._zones = {
            zone / "energy_uj": wraps_at
            for zone in zones
            if (text_of(zone / "name") or "").startswith(("package", "dram"))
            and (wraps_at := number_in(zone / "max_energy_range_uj"))
        }
        self._powers: dict[str, Path] = {}
        self.including_the_cpu: set[str] = set()
        """The GPUs whose sensor measures the whole chip."""
        for chip in root.glob("sys/class/hwmon/hwmon*"):
            files = (chip / name for name in ("power1_input", "power1_average"))
            if text_of(chip / "name") == "amdgpu" and (
                file := next(filter(number_in, files), None)
            ):
                address = (chip / "device").resolve().name
                self._powers[address] = file
                if (chip / "in1_input").exists():  # the north bridge's voltage: only APUs have it
                    self.including_the_cpu.add(address)
        self._latest: dict[Path, tuple[float, int]] = {}
        self._totals: dict[str, float] = {}

    def read(self) -> dict[str, float]:
        """Joules since some earlier moment, by `cpu` or by a GPU as `gpu_memory` names it."""
        now = time.monotonic()
        for file, wraps_at in self._zones.items():
            if step := self._step(file, now):
                _, before, after = step
                self._add(CPU, (after - before) % wraps_at * _MICRO)
        for address, file in self._powers.items():
            if step := self._step(file, now):
                seconds, before, after = step
                self._add(address, seconds * (before + after) / 2 * _MICRO)
        return self._totals | NVML.joules()

    def _step(self, file: Path, now: float) -> tuple[float, int, int] | None:
        """The seconds since the last reading, that reading, and a new one."""
        if (value := number_in(file)) is None:
            return None
        then, before = self._latest.get(file, (now, value))
        self._latest[file] = now, value
        return now - then, before, value

    def _add(self, device: str, joules: float) -> None:
        self._totals[device] = self._totals.get(device, 0.0) + joules
