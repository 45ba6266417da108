"""A colour for each arm, which is all that tells runs apart in MLflow's charts."""

import colorsys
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


def lone_colour(arm: str) -> str:
    """For an arm in a file of its own: its rivals are unknown, and eight colours often collide."""
    number = zlib.crc32(arm.encode())
    channels = colorsys.hls_to_rgb(number % 360 / 360, (0.3, 0.45, 0.65)[number // 360 % 3], 0.7)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
