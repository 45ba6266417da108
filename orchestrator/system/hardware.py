"""CPU, memory, kernel and GPUs. `root` is the file system's root."""

import os
import platform
import re
from pathlib import Path
from typing import Any

import psutil

from orchestrator.system.resources import allowed_cpus
from orchestrator.system.sources import number_in, output_of, text_of

Facts = dict[str, Any]

_KERNEL_PARAMETERS = {
    "param_iommu": ("iommu", "amd_iommu", "intel_iommu"),
    "param_gttsize": ("amdgpu.gttsize",),
    "param_pages_limit": ("ttm.pages_limit", "amdttm.pages_limit"),
}
_NVIDIA_FIELDS = "name,driver_version,memory.total,persistence_mode,power.limit"


def cpu(root: Path) -> Facts:
    base = root / "sys/devices/system/cpu"
    info = text_of(root / "proc/cpuinfo") or ""
    model = re.search(r"^model name\s*: (.+)", info, re.MULTILINE)
    governors = {text_of(path) for path in base.glob("cpu[0-9]*/cpufreq/scaling_governor")}
    boost, no_turbo = number_in(base / "cpufreq/boost"), number_in(base / "intel_pstate/no_turbo")
    smt = number_in(base / "smt/active")
    return {
        "model": model[1] if model else output_of("sysctl", "-n", "machdep.cpu.brand_string"),
        "architecture": platform.machine(),
        "logical": os.cpu_count(),
        "allowed": len(allowed_cpus()),
        "governor": ",".join(sorted(filter(None, governors))) or None,
        "boost": bool(boost) if boost is not None else None if no_turbo is None else not no_turbo,
        "smt": None if smt is None else bool(smt),
        "virtual": bool(re.search(r"\bhypervisor\b", info)) if info else None,
    }


def memory(root: Path) -> Facts:
    def of_all_cards(name: str) -> int | None:
        return sum(number_in(card / name) or 0 for card in _cards(root)) or None

    huge_pages = text_of(root / "sys/kernel/mm/transparent_hugepage/enabled") or ""
    return {
        "total_bytes": psutil.virtual_memory().total,
        "vram_total_bytes": of_all_cards("mem_info_vram_total"),
        "gtt_total_bytes": of_all_cards("mem_info_gtt_total"),
        "transparent_hugepages": next(iter(re.findall(r"\[(\w+)\]", huge_pages)), None),
    }


def kernel(root: Path) -> Facts:
    line = text_of(root / "proc/cmdline")
    given = dict(word.partition("=")[::2] for word in (line or "").split())
    parameters = {
        key: ",".join(given[name] for name in names if name in given)
        for key, names in _KERNEL_PARAMETERS.items()
        if line is not None
    }
    return {"name": platform.system(), "release": platform.release(), "cmdline": line, **parameters}


def tuned_profile(root: Path) -> str | None:
    return text_of(root / "etc/tuned/active_profile")


def gpus(root: Path) -> Facts:
    """By position. NVIDIA's driver shows nothing in sysfs, so its tool is asked."""
    found = []
    for card in _cards(root):
        events = dict(line.partition("=")[::2] for line in (text_of(card / "uevent") or "").split())
        if (driver := events.get("DRIVER")) and driver != "nvidia":
            found.append(
                {
                    "name": text_of(card / "product_name") or events.get("PCI_ID"),
                    "driver": driver,
                    "driver_version": text_of(root / "sys/module" / driver / "version"),
                    "vram_total_bytes": number_in(card / "mem_info_vram_total"),
                    "performance_level": text_of(card / "power_dpm_force_performance_level"),
                }
            )
    listing = output_of(
        "nvidia-smi", f"--query-gpu={_NVIDIA_FIELDS}", "--format=csv,noheader,nounits"
    )
    for fields in (line.split(", ") for line in (listing or "").splitlines()):
        if len(fields) == len(_NVIDIA_FIELDS.split(",")):
            name, version, mebibytes, persistence, watts = fields
            found.append(
                {
                    "name": name,
                    "driver": "nvidia",
                    "driver_version": version,
                    "vram_total_bytes": int(mebibytes) * 2**20 if mebibytes.isdecimal() else None,
                    "persistence_mode": persistence,
                    "power_limit_w": watts,
                }
            )
    return {str(index): gpu for index, gpu in enumerate(found)}


def _cards(root: Path) -> list[Path]:
    cards = sorted((root / "sys/class/drm").glob("card[0-9]*"))
    return [card / "device" for card in cards if "-" not in card.name]  # those are connectors
