"""What is not made anew for every block, because that would take most of the time.

A process decides addresses, hash seeds and what a module's globals hold, and with them some of an
arm's speed. Only what is decided anew for each block is wholly covered by the interval.
"""

import time
from collections.abc import Sequence

from orchestrator.runners.kernel.loading import Placement

_ALWAYS_AFFORDABLE_S = 1.5
_LIFE_IN_STARTS = 4
_LIFE_IN_LOADINGS = 32
# New pages can cost more than filling them, so short blocks reuse those of the last.
_PAGES_KEPT_S = 3.0
_OUTLIVES_BLOCKS = (
    "its process is slow to start, so one served several blocks. Whatever luck a process brings "
    "is then only partly in the interval: confirm a difference of a few percent with a second run."
)


class Renewal:
    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._kept: set[str] = set()

    def before_block(self) -> None:
        """Also ends the processes of arms that are not in it, of which a search leaves many."""
        crew, self._kept = self._placement.crew, set()
        for name, recipe in self._placement.recipes.items():
            key = self._placement.key(name)
            if key not in crew.workers or not recipe.is_users_code:
                continue
            worker = crew.workers[key]
            if is_due(worker.start_s, time.monotonic() - worker.started):
                crew.dismiss([key])
            else:
                self._kept.add(name)

    def after_block(self, names: Sequence[str]) -> None:
        """Only onnxruntime's sessions may stay, as the self-comparison allows."""
        slow = {
            name: loading
            for name in names
            if (loading := self._placement.loading(name))
            and self._placement.recipes[name].has_shipped_setup
        }
        now = time.monotonic()
        if any(now - each.began >= _LIFE_IN_LOADINGS * each.seconds for each in slow.values()):
            slow = {}  # all go together, since they load side by side
        self._placement.unload((name for name in names if name not in slow), _PAGES_KEPT_S)

    def caveats(self, name: str) -> dict[str, str]:
        return {"lasting_process": _OUTLIVES_BLOCKS} if name in self._kept else {}


def is_due(start_s: float | None, age_s: float) -> bool:
    return start_s is None or start_s <= _ALWAYS_AFFORDABLE_S or age_s >= _LIFE_IN_STARTS * start_s
