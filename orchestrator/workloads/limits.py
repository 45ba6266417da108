"""The sizes that the shipped workloads accept."""

from collections.abc import Mapping


def refuse_beyond_limits(sizes: Mapping[str, tuple[int, int]]) -> None:
    """Each size and its limit, by the name that the user knows."""
    for name, (size, limit) in sizes.items():
        if not 1 <= size <= limit:
            raise ValueError(f"{name} must be from 1 to {limit:,}, not {size:,}.")


def room_for(count: int) -> int:
    """A kernel's array for this many: a power of two, so that most shapes share one compilation."""
    return max(1024, 1 << (count - 1).bit_length())
