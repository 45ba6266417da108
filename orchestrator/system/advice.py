"""What makes a machine noisy, and what to change."""

from collections.abc import Iterator, Mapping
from typing import Any

_BUSY_LOAD = 0.5
_HOT_C = 80


def advice(
    state: Mapping[str, Any], conditions: Mapping[str, float], on_battery: bool
) -> list[str]:
    found = [*_about_the_cpu(state.get("cpu", {})), *_about_gpus(state.get("gpus", {}))]
    if conditions.get("load", 0) > _BUSY_LOAD:
        found.append(f"The load is {conditions['load']:g}. Stop other programs; `top` shows them.")
    for part in ("cpu", "gpu"):
        if (degrees := conditions.get(f"{part}_temperature_c", 0)) >= _HOT_C:
            found.append(
                f"The {part.upper()} is at {degrees:g} °C, and may throttle. Set plan.cooldown_s."
            )
    if on_battery:
        found.append("The machine runs on its battery, which lowers its clocks. Plug it in.")
    if (profile := state.get("tuned_profile")) and "performance" not in profile:
        found.append(
            f"The tuned profile is {profile}: sudo tuned-adm profile accelerator-performance"
        )
    if limits := [name for name in state.get("environment", {}) if name.endswith("_THREADS")]:
        found.append(
            f"{', '.join(limits)} limits the measured programs. Unset it unless you mean it."
        )
    return found


def _about_the_cpu(cpu: Mapping[str, Any]) -> Iterator[str]:
    if cpu.get("governor", "performance") != "performance":
        yield (
            f"The CPU governor is {cpu['governor']}, so the clock follows the load: "
            "sudo cpupower frequency-set -g performance"
        )
    if cpu.get("boost"):
        yield (
            "Boost is on, so the clock follows the temperature. In /sys/devices/system/cpu, write "
            "0 to cpufreq/boost, or 1 to intel_pstate/no_turbo."
        )
    if cpu.get("smt"):
        yield "SMT is on, so threads share cores. Set `threads` to the number of physical cores."
    if cpu.get("virtual"):
        yield (
            "This is a virtual machine, whose neighbours share its caches and memory. Interleaving "
            "keeps verdicts valid, but they take more blocks."
        )


def _about_gpus(gpus: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for index, gpu in gpus.items():
        if gpu.get("performance_level") == "auto":
            yield (
                f"GPU {index} changes its clock with the load. Write `high` to its "
                "power_dpm_force_performance_level, under /sys/class/drm."
            )
        if gpu.get("persistence_mode") == "Disabled":
            yield f"GPU {index} is set up anew for each process: sudo nvidia-smi -pm 1"
