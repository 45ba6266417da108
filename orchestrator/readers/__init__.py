"""Results from wherever they are: run directories, and the files of other programs."""

from orchestrator.readers.merge import merge
from orchestrator.readers.sources import read_parts, read_sources

__all__ = ["merge", "read_parts", "read_sources"]
