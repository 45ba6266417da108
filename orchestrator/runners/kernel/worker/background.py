"""Telling a Python call that returns before its work is done."""

import inspect
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.pool import AsyncResult
from pathlib import Path

import numpy as np

from orchestrator.runners.kernel.worker.prepared import ArmError, Outputs
from orchestrator.runners.kernel.worker.threads import cpu_seconds_by_thread

_WATCH_S = 0.002
_CALLS_IN_A_ROW = 4
_COPYING_S, _COPYING_S_PER_ELEMENT = 500e-6, 20e-9
_LAZY = (
    "reading the {} that it returns takes longer than the call, so the work is done after the "
    "clock has stopped. Compute it in the function, or wait for it in `synchronize`"
)
_UNFINISHED = (
    "it returns while its work goes on in a thread or process, where the clock does not see it. "
    "Wait for that work in the function, or in `synchronize`"
)


def refuse_lazy_result(result: object) -> None:
    if inspect.isawaitable(result) or inspect.isasyncgen(result):
        cure = "Time a plain function that runs it, with asyncio.run"
        raise ArmError("load_error", f"it is async, so calling it runs none of its body. {cure}")
    is_handle = hasattr(result, "close") and not inspect.isgenerator(result)  # a file, a cursor
    if isinstance(result, Iterator) and not is_handle:
        kind, cure = type(result).__name__, "Time a function that consumes it, as list() does"
        raise ArmError("load_error", f"it returns a {kind}, whose work is never done. {cure}")


def refuse_lazy_function(function: Callable[..., object]) -> None:
    """For a stage whose result nobody sees."""
    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(is_kind(function) for is_kind in kinds):
        cause = f"{function.__name__} is async or a generator, so calling it runs none of its body"
        raise ArmError("load_error", cause)


def refuse_background_work(result: object, call: Callable[[], object]) -> None:
    """`result` is that of a call that has just returned. Calls again only where there is doubt."""
    known: set[object] = {threading.current_thread()}
    for _ in range(_CALLS_IN_A_ROW):
        is_pending, cpu_before = _is_pending(result), _cpu_of_other_threads()
        helpers = _helpers()
        if not (is_pending or helpers - {threading.current_thread()}):
            return
        time.sleep(_WATCH_S)
        is_busy = _cpu_of_other_threads() - cpu_before > _WATCH_S / 4
        # A pool starts its helpers once and keeps them, idle.
        if not (is_pending or is_busy or (helpers - known) & _helpers()):
            return
        known |= helpers
        result = call()
    raise ArmError("load_error", _UNFINISHED)


def refuse_work_on_reading(
    result: object, call: Callable[[], float], read: Callable[[], Outputs]
) -> None:
    """A lazy array is computed only when it is converted, after the clock has stopped."""
    if isinstance(result, np.ndarray | np.generic) or not hasattr(result, "__array__"):
        return
    for _ in range(_CALLS_IN_A_ROW):
        call_s, start = call(), time.perf_counter()
        try:
            copying_s = _COPYING_S + _COPYING_S_PER_ELEMENT * sum(map(np.size, read().values()))
        except (TypeError, ValueError, RuntimeError):  # the check, if any, will say so
            return
        if time.perf_counter() - start < call_s + copying_s:
            return
    raise ArmError("load_error", _LAZY.format(type(result).__name__))


def _is_pending(result: object) -> bool:
    if isinstance(result, list | tuple):
        return any(map(_is_pending, result[-1:]))
    if isinstance(result, Future):
        return not result.done()
    if isinstance(result, AsyncResult):
        return not result.ready()
    return isinstance(result, subprocess.Popen) and result.poll() is None


def _helpers() -> set[object]:
    """Python's threads, and this process's children. A library's native pool is none of them."""
    children = []
    for file in Path("/proc/self/task").glob("*/children"):
        with suppress(OSError):
            children += file.read_text().split()
    return {*threading.enumerate(), *children}


def _cpu_of_other_threads() -> float:
    others = {*threading.enumerate()} - {threading.current_thread()}
    seconds = cpu_seconds_by_thread()
    return sum(seconds.get(thread.native_id or 0, 0) for thread in others)
