"""Choosing the fastest of an arm's ways to run a case, on timings that count for nothing else."""

import time
from contextlib import suppress
from dataclasses import replace
from statistics import median

from orchestrator.runners.kernel.messages import Choose, Load
from orchestrator.runners.kernel.worker.case import HeldCase
from orchestrator.runners.kernel.worker.job import Resident
from orchestrator.runners.kernel.worker.threads import Cores
from orchestrator.schedule.sampling import Sampling
from orchestrator.workloads.interface import UnsupportedError

_VISIT = Sampling(warmup=0, samples=1, min_time_s=0.005)
_CLEAR_LEAD = 3
_HEAD_START = 0.9
_SHORTEST_S, _LONGEST_S = 0.2, 4.0


def choose(case: HeldCase, request: Choose, cores: Cores) -> int:
    """The one that wins the most rounds, timed as the sweep will time it."""
    supported, method = {}, replace(request.method, sampling=_VISIT, metrics=())
    for index, way in enumerate(request.ways):
        with suppress(UnsupportedError):
            case.ready(way, request.inputs)
            supported[index] = Load(f"way {index}", way, method, request.inputs, None, ())
    if len(supported) < 2:
        return 0
    ways = [(index, Resident(case, load)) for index, load in supported.items()]
    cores.expect_new_arm(has_own_process=True)
    wins, start = dict.fromkeys(supported, 0), time.monotonic()
    while True:
        seconds = {index: median(way.visit(cores).samples) for index, way in ways}
        if request.favourite in seconds:
            seconds[request.favourite] *= _HEAD_START
        wins[min(seconds, key=seconds.__getitem__)] += 1
        ways.reverse()
        best, second, *_ = sorted(wins, key=wins.__getitem__, reverse=True)
        lead, spent_s = wins[best] - wins[second], time.monotonic() - start
        if (lead >= _CLEAR_LEAD and spent_s >= _SHORTEST_S) or (lead and spent_s >= _LONGEST_S):
            return best
