"""The memory, load time and energy of one process of llama-bench."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator.errors import UsageError
from orchestrator.runners.llama.devices import CPU
from orchestrator.runners.llama.rows import Row, Test
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Execution
from orchestrator.spec.metrics import (
    BUFFER_BYTES,
    CPU_SECONDS,
    JOULES_PER_TOKEN,
    LOAD_SECONDS,
    PEAK_MEMORY,
    PEAK_VRAM,
)
from orchestrator.system.usage import Sensors, Usage

MARKS = b'"samples_ns"', b"llama-bench: benchmark "
"""Of a row on stdout, and of a line of --progress on stderr."""
_SHARE_IN_SIGHT = 0.95


def refuse_unmeasurable(judged: Sequence[str], sensors: Sensors) -> None:
    if JOULES_PER_TOKEN.name in judged and not sensors.tell_energy:
        raise UsageError(
            f"plan.metrics: {JOULES_PER_TOKEN.name} needs a sensor, and none can be read here. "
            "NVIDIA's and AMD's GPUs have one; a CPU's is /sys/class/powercap/intel-rapl:*/"
            "energy_uj, which by default only root may read."
        )
    if PEAK_VRAM.name in judged and not sensors.tell_vram:
        raise UsageError(
            f"plan.metrics: {PEAK_VRAM.name} needs NVIDIA's driver or amdgpu, and this machine has "
            "neither. buffer_bytes is llama.cpp's own count, on any device."
        )


def with_readings(
    outcome: Outcome, readings: Mapping[str, float | None], buffers: Mapping[str, float]
) -> Outcome:
    """Readings are by metric. One that could not be taken is None, and is left out."""
    parts = dict(buffers)
    readings = {**readings, BUFFER_BYTES.name: parts.pop(BUFFER_BYTES.name, None)}
    on_gpus = (outcome.facts | parts).get(f"gpu_{BUFFER_BYTES.name}", 0)
    if (readings.get(PEAK_VRAM.name) or 0) < _SHARE_IN_SIGHT * on_gpus:  # the driver misses some
        readings[PEAK_VRAM.name] = None
    series = {name: [float(value)] for name, value in readings.items() if value is not None}
    return replace(outcome, series=outcome.series | series, facts=outcome.facts | parts)


def load_seconds(progress: Sequence[float]) -> float | None:
    """The model is loaded, and a context made, between the first two lines of progress.

    They are stamped as they are read, so a load that is over before the next read takes no time.
    """
    return max(progress[1] - progress[0], LOAD_SECONDS.resolution) if progress[1:] else None


@dataclass(frozen=True)
class Ended:
    execution: Execution
    usage: Usage
    rows: Mapping[Test, list[Row]]
    """In the order in which they were printed."""
    discarded: int
    backend: LlamaBackend

    def readings(self, test: Test, outcome: Outcome) -> dict[str, float | None]:
        return {
            LOAD_SECONDS.name: load_seconds(self.execution.stderr_marks),
            JOULES_PER_TOKEN.name: self._energy(test, outcome),
        }

    def of_the_process(self, *, with_cpu: bool) -> dict[str, float | None]:
        """A wrapper's memory is its own, but a GPU's driver tells of the processes below it."""
        own = (
            {}
            if self.backend.wrapper
            else {
                PEAK_MEMORY.name: self.execution.peak_memory_bytes or None,
                CPU_SECONDS.name: self.execution.cpu_seconds if with_cpu else None,
            }
        )
        return {**own, PEAK_VRAM.name: self.usage.peak_vram_bytes}

    def _energy(self, test: Test, outcome: Outcome) -> float | None:
        """A row comes as its last repetition ends. At a depth, untimed work lies between them."""
        marks, row = self.execution.stdout_marks, self.rows[test][0]
        if self.backend.wrapper or self.backend.rpc or len(marks) != len(self.rows):
            return None
        end = marks[list(self.rows).index(test)]
        repetitions = row["samples_ns"][-1 if row.get("n_depth") else self.discarded :]
        joules = self.usage.joules(end - sum(repetitions) / 1e9, end, on_gpu=outcome.device != CPU)
        return joules and joules / (len(repetitions) * (test[0] + test[1]))
