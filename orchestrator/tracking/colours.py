"""A colour for each arm, which is all that tells runs apart in MLflow's charts."""

import zlib
from collections import Counter
from collections.abc import Iterable

# After the first six, each is the one furthest from all before it, in OKLab and CIELAB.
_PALETTE = (
    *("#0066cc", "#ffaa00", "#009955", "#cc1122", "#ee88dd", "#55ddee", "#554444"),
    *("#99ee22", "#7700aa", "#aa7733", "#eecccc", "#880055", "#ff4488", "#8899cc"),
    *("#99bb44", "#ff6600", "#556611", "#aa77ff", "#007788", "#aa6688"),
)
_MOST_KEPT = 300  # what fits into an experiment's tag


class Colours:
    """Those of one experiment, where arms of different sweeps and files meet in one chart."""

    def __init__(self, stored: str) -> None:
        pairs = (word.partition("#") for word in stored.split())
        self._by_arm = {arm: f"#{colour}" for arm, _, colour in pairs}

    def __str__(self) -> str:
        return " ".join(map("".join, list(self._by_arm.items())[-_MOST_KEPT:]))

    def of(self, arms: Iterable[str]) -> dict[str, str]:
        """An arm keeps its colour, unless one of these rivals has it too."""
        keys = {arm: f"{zlib.crc32(arm.encode()):x}" for arm in arms}
        everywhere, here = Counter(self._by_arm.values()), Counter[str]()
        colours = {}
        for arm in sorted(keys, key=lambda arm: keys[arm] not in self._by_arm):
            colour = self._by_arm.get(keys[arm])
            if colour is None or here[colour]:
                colour = min(_PALETTE, key=lambda each: (here[each], everywhere[each]))
            colours[arm] = colour
            self._by_arm.setdefault(keys[arm], colour)
            here[colour] += 1
        return colours
