"""How much more memory this process and its children can take."""

from pathlib import Path

import psutil

from orchestrator.system.sources import number_in, text_of

# The limit, what is in use, and the part of that which is cache and would give way.
_CGROUP_V2 = ("", "memory.max", "memory.current", "inactive_file")
_CGROUP_V1 = ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")


def available_bytes(root: Path = Path("/")) -> int:
    """The machine's, or less where a container or Slurm sets a limit."""
    rooms = [int(psutil.virtual_memory().available)]
    for line in (text_of(root / "proc/self/cgroup") or "").splitlines():
        _, controllers, path = line.split(":", 2)
        for controller, limit_file, usage_file, cache_key in (_CGROUP_V2, _CGROUP_V1):
            if controller not in controllers.split(","):
                continue
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                folder = root / "sys/fs/cgroup" / controller / group
                if (limit := number_in(folder / limit_file)) is not None:
                    words = (text_of(folder / "memory.stat") or "").split()
                    cache = int(dict(zip(words[::2], words[1::2], strict=False)).get(cache_key, 0))
                    rooms.append(limit - (number_in(folder / usage_file) or 0) + cache)
    return max(min(rooms), 0)
