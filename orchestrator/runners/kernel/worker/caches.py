"""The size of the CPU's last-level cache."""

from functools import cache
from pathlib import Path

from orchestrator.system.resources import allowed_cpus

_ASSUMED_BYTES = 64 * 2**20


@cache
def cpu_cache_bytes() -> int:
    """Added up over the distinct last-level caches of the CPUs that this process may use."""
    sizes = {}
    for cpu in allowed_cpus():
        levels = sorted(Path(f"/sys/devices/system/cpu/cpu{cpu}/cache").glob("index*/size"))
        if levels:
            sharers = levels[-1].with_name("shared_cpu_list").read_text()
            sizes[sharers] = int(levels[-1].read_text().strip().removesuffix("K")) * 1024
    return sum(sizes.values()) or _ASSUMED_BYTES
