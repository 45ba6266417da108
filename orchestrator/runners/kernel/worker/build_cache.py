"""Compiled kernels, kept between sweeps under a hash of all that went into them."""

import hashlib
import os
import re
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from orchestrator.runners.kernel.worker.prepared import ArmError

_KEPT_UNUSED_S = 30 * 86400
_DIGEST_BYTES = 32
_MOST_EXCERPT = 4000
_AT_A_LINE = re.compile(r"([^/\n]+?)[:(](\d+)[:)](?:\d+:|:)? (?:\w+ )?error[^:\n]*: (.+)")


def cached(ingredients: object, build: Callable[[], bytes]) -> bytes:
    """It takes no lock: two processes may both build, and each then stores a whole entry."""
    key = hashlib.sha256(ascii(ingredients).encode()).hexdigest()
    entry = user_cache_path("orchestrator") / "kernels" / key
    with suppress(OSError):
        stored = entry.read_bytes()
        if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            os.utime(entry)
            return stored[_DIGEST_BYTES:]
    built = build()
    with suppress(OSError):  # a cache that cannot be written only costs time
        entry.parent.mkdir(parents=True, exist_ok=True)
        partial = entry.with_name(f"{key}.{uuid.uuid4().hex}")
        partial.write_bytes(hashlib.sha256(built).digest() + built)
        partial.replace(entry)
        for other in entry.parent.iterdir():
            if time.time() - other.stat().st_mtime > _KEPT_UNUSED_S:
                other.unlink()
    return built


def stamps_of(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """For files that are too large to read at every start."""
    stats = ((path, path.stat()) for path in paths if path.is_file())
    return [(str(path), stat.st_size, stat.st_ctime_ns) for path, stat in stats]


def compile_error(said: str) -> ArmError:
    """With the first error as its cause, and all the compiler's words as its excerpt."""
    lines = said.strip().splitlines() or ["the compiler failed, and said nothing"]
    errors = (line for line in lines if re.search("error|undefined|cannot find", line))
    first = next(errors, lines[0])
    if found := _AT_A_LINE.search(first):
        first = f"{found[1]}, line {found[2]}: {found[3]}"
    excerpt = said.strip()[:_MOST_EXCERPT] or None
    return ArmError("load_error", f"the kernel does not compile: {first.strip()}", excerpt)
