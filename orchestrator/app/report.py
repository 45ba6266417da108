"""Run directories and other programs' files, read for a report."""

from collections.abc import Callable, Sequence
from pathlib import Path

from orchestrator.analysis.source import Source
from orchestrator.readers import merge, read_parts


def read_report(
    paths: Sequence[Path], warn: Callable[[str], None], *, apart: bool = False
) -> list[Source]:
    """One source that holds everything, or with `apart` one for each thing that was found."""
    parts = read_parts(paths, warn)
    for part in parts:
        if not part.is_finished:
            warn(f"{part.path} is not finished; `orchestrator resume` carries on with it.")
    return parts if apart else [merge(parts)]
