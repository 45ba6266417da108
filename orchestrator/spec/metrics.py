"""What a job can measure. Runner kinds choose from these, or make their own."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Metric(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    unit: str
    better: Literal["lower", "higher"]
    resolution: float = 0.0
    """The steps in which it is counted, in `unit`. A reading of less counts as one step."""

    @property
    def sign(self) -> int:
        """Makes a logarithm a cost."""
        return 1 if self.better == "lower" else -1


SECONDS = Metric(name="seconds", unit="s", better="lower")
TOKENS_PER_SEC = Metric(name="tokens_per_sec", unit="t/s", better="higher")
PEAK_MEMORY = Metric(name="peak_memory_bytes", unit="B", better="lower", resolution=4096)
DEVICE_SECONDS = Metric(name="device_seconds", unit="s", better="lower", resolution=1e-9)
CPU_SECONDS = Metric(name="cpu_seconds", unit="s", better="lower", resolution=1e-9)
# The kernel knows their sum exactly, but divides it by what it finds at each tick of its clock.
USER_SECONDS = Metric(name="user_seconds", unit="s", better="lower", resolution=1e-3)
SYSTEM_SECONDS = Metric(name="system_seconds", unit="s", better="lower", resolution=1e-3)
PEAK_VRAM = Metric(name="peak_vram_bytes", unit="B", better="lower", resolution=4096)
# llama.cpp logs hundredths of a MiB.
BUFFER_BYTES = Metric(name="buffer_bytes", unit="B", better="lower", resolution=2**20 / 100)
LOAD_SECONDS = Metric(name="load_seconds", unit="s", better="lower", resolution=1e-4)
JOULES_PER_TOKEN = Metric(name="joules_per_token", unit="J", better="lower")
KL_DIVERGENCE = Metric(name="kl_divergence", unit="", better="lower", resolution=1e-5)
EXIT_CODE = "exit_code"
"""The name of a job's series, where a program was allowed to end with another status than 0."""
