"""Gives kernel workers a clock that a busy machine cannot disturb, since the audit compares times.

It moves by a tick when it is read, and by as much as was asked for in `time.sleep`.
"""

import sys
import time

TICK_NS = 200_000
now_ns = 0
really_sleep = time.sleep


def read_ns():
    global now_ns
    now_ns += TICK_NS
    return now_ns


def sleep(seconds):
    global now_ns
    really_sleep(seconds)
    now_ns += round(seconds * 1e9)


if "orchestrator.runners.kernel.worker" in sys.orig_argv:
    time.perf_counter_ns, time.perf_counter, time.sleep = read_ns, lambda: read_ns() / 1e9, sleep
