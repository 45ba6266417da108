"""The GPU memory that some processes hold, where a driver tells."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.system.nvidia import NVML
from orchestrator.system.sources import text_of

_FIELD = re.compile(r"^drm-([\w-]+):\s*(\S+)(?: ([KM])iB)?$", re.MULTILINE)
_BYTES = {"": 1, "K": 2**10, "M": 2**20}
# An APU keeps a model in GTT, which is the host's memory as the GPU maps it.
_REGIONS = ("vram", "gtt")


def can_be_read(root: Path = Path("/")) -> bool:
    return NVML.has_devices() or (root / "sys/module/amdgpu").exists()


def held_by(pids: Collection[int], root: Path = Path("/")) -> dict[str, int]:
    """Bytes by GPU: `nvidia0`, or the PCI address of one of AMD's."""
    clients = {key: size for pid in pids for key, size in _amdgpu_clients(root / f"proc/{pid}")}
    held = Counter(NVML.memory_of(pids))
    for (address, _), size in clients.items():
        held[address] += size
    return dict(+held)


def _amdgpu_clients(process: Path) -> Iterator[tuple[tuple[str, str], int]]:
    """Several descriptors, even of several processes, can be of one client."""
    with suppress(OSError):
        for file in (process / "fdinfo").iterdir():
            fields = {name: rest for name, *rest in _FIELD.findall(text_of(file) or "")}
            if fields.keys() >= {"driver", "pdev", "client-id"} and fields["driver"][0] == "amdgpu":
                sizes = (fields.get(f"resident-{r}") or fields.get(f"memory-{r}") for r in _REGIONS)
                size = sum(int(count) * _BYTES[unit] for count, unit in filter(None, sizes))
                yield (fields["pdev"][0], fields["client-id"][0]), size
