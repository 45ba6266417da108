"""A colour for each arm, which is all that tells runs apart in MLflow's charts."""

import zlib
from collections.abc import Iterable

# Okabe and Ito's palette, which stays distinct with colour blindness; grey stands for black.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#f0e442", "#777777")


def arm_colours(arms: Iterable[str]) -> dict[str, str]:
    """An arm keeps its colour from sweep to sweep, unless an arm before it has that one."""
    colours: dict[str, str] = {}
    free: list[str] = []
    for arm in dict.fromkeys(arms):
        free = free or list(_PALETTE)
        own = _PALETTE[zlib.crc32(arm.encode()) % len(_PALETTE)]
        colours[arm] = own if own in free else free[0]
        free.remove(colours[arm])
    return colours
