"""A neighbour that keeps every core busy for a while, rests for a while, and so on."""

import multiprocessing
import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle

PHASE_S = (0.5, 3.0)


def _take_turns(start: float, seed: int) -> None:
    phases = random.Random(seed)
    until = start
    for is_on in cycle((True, False)):
        until += phases.uniform(*PHASE_S)
        while (left := until - time.monotonic()) > 0:
            if not is_on:
                time.sleep(left)


@contextmanager
def neighbour(seed: int = 0) -> Iterator[None]:
    """With a core to spare, the measured program would hardly notice it."""
    arguments = time.monotonic(), seed
    processes = [
        multiprocessing.Process(target=_take_turns, args=arguments, daemon=True)
        for _ in os.sched_getaffinity(0)
    ]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()
