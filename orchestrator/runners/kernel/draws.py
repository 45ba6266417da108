"""The inputs of the current case: made once for all arms, and changed between blocks."""

import os
import tempfile
import time
from dataclasses import dataclass, replace
from itertools import count
from typing import BinaryIO

from orchestrator.runners.kernel.crew import Crew, Worker
from orchestrator.runners.kernel.messages import Draw, InputSet, Made, Make, Receive
from orchestrator.runners.kernel.process import FailureError
from orchestrator.schedule.order import seeded

LONGEST_PREPARATION_S = 600
# Inputs that take longer to make and pack are kept until they have been used for ten times as long.
_CHEAP_S = 0.05
_USE_PER_MAKING = 10


@dataclass(frozen=True)
class _Held:
    draw: Draw
    made: Made
    file: BinaryIO


class Draws:
    def __init__(self, crew: Crew, first: Draw) -> None:
        self._crew = crew
        self._first = first
        self._seeds = (seeded(first.seed, "draw", number).getrandbits(64) for number in count())
        self._held: dict[int, _Held] = {}
        self._latest: InputSet | None = None
        self._made_at = 0.0
        self._making_s = 0.0
        self.packing_s = 0.0
        """The longest that an arm's layout has taken."""

    def next(self, must_differ: bool = False) -> InputSet:
        """For the next block: the problem's next variant, or a new draw if that is affordable."""
        latest = self._latest
        if latest is not None and (variants := self._held[latest.seed].made.variants) > 1:
            self._latest = InputSet(latest.seed, (latest.variant + 1) % variants)
            return self._latest
        is_affordable = self._making_s + self.packing_s < max(
            _CHEAP_S, (time.monotonic() - self._made_at) / _USE_PER_MAKING
        )
        if latest is None or (self._first.problem and (must_differ or is_affordable)):
            return self.unseen()
        return latest

    def other_than(self, inputs: InputSet) -> InputSet | None:
        if (variants := self._held[inputs.seed].made.variants) > 1:
            return InputSet(inputs.seed, (inputs.variant + 1) % variants)
        return next((InputSet(seed, 0) for seed in self._held if seed != inputs.seed), None)

    def unseen(self) -> InputSet:
        """A new draw. The one before it stays at hand. Raises FailureError."""
        draw = replace(self._first, seed=next(self._seeds))
        file = _file_in_memory()
        made = Made(variants=1, is_shared=False)
        if draw.problem is not None:
            key = maker_of(draw)
            is_new = key not in self._crew.workers
            maker, start = self._crew.worker(key).process, time.monotonic()
            try:
                made = maker.ask(Make(draw), LONGEST_PREPARATION_S, file.fileno())
            except FailureError:
                file.close()
                self._crew.dismiss([key])
                raise
            self._made_at = time.monotonic()
            self._making_s = 0.0 if is_new else self._made_at - start  # its start is no part of it
        for seed in list(self._held)[:-1]:
            self._held.pop(seed).file.close()
        self._held[draw.seed] = _Held(draw, made, file)
        self._latest = InputSet(draw.seed, 0)
        return self._latest

    def hand_over(self, worker: Worker, *inputs: InputSet) -> None:
        """Afterwards the worker holds these alone. Raises FailureError."""
        seeds = tuple(dict.fromkeys(each.seed for each in inputs))
        for held in (self._held[seed] for seed in seeds if seed not in worker.seeds):
            file = held.file.fileno() if held.made.is_shared else None
            request = Receive(held.draw, held.made.is_shared, seeds)
            worker.process.ask(request, LONGEST_PREPARATION_S, file)
            worker.seeds = worker.seeds.intersection(seeds) | {held.draw.seed}

    def close(self) -> None:
        for held in self._held.values():
            held.file.close()


def maker_of(draw: Draw) -> object:
    """The key of the worker that makes it, in which no arm runs."""
    return "inputs", draw.problem and draw.problem.module


def _file_in_memory() -> BinaryIO:
    if hasattr(os, "memfd_create"):  # /dev/shm is tiny in containers
        return os.fdopen(os.memfd_create("inputs"), "r+b")
    return tempfile.TemporaryFile()
