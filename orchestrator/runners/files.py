"""Identifying files, and naming logs."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path


def digest_of(paths: Iterable[Path]) -> str:
    """A single file's is what `sha256sum` prints."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return combined_digest(digests)


def combined_digest(digests: list[str]) -> str:
    return (
        digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
    )


def log_stem(*parts: str) -> str:
    """Readable, safe in any file system, and different for different parts."""
    readable = "__".join(re.sub(r"[^A-Za-z0-9.=+-]+", "_", part)[:80] for part in parts if part)
    return f"{readable.lstrip('.')}__{hashlib.sha256(repr(parts).encode()).hexdigest()[:6]}"
