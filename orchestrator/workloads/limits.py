"""The sizes that the shipped workloads accept."""

from collections.abc import Mapping


def refuse_beyond_limits(sizes: Mapping[str, tuple[int, int]]) -> None:
    """Each size and its limit, by the name that the user knows."""
    for name, (size, limit) in sizes.items():
        if not 1 <= size <= limit:
            raise ValueError(f"{name} must be from 1 to {limit:,}, not {size:,}.")
