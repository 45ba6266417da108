"""The ceilings of the arms' devices, and whether a figure is beyond what they allow."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from statistics import median

from orchestrator.runners.kernel.crew import Crew
from orchestrator.runners.kernel.draws import LONGEST_PREPARATION_S
from orchestrator.runners.kernel.messages import MeasureCeilings
from orchestrator.runners.kernel.process import FailureError
from orchestrator.runners.kernel.recipes import Recipe
from orchestrator.runners.kernel.sources import read_source, shipped_kernels
from orchestrator.runners.outcome import Outcome
from orchestrator.system.opencl import Device

# The ceilings of a shared machine move within seconds, so they are read often, between visits.
_SHARE_OF_THE_TIME = 0.03
_RENEWED_AFTER_S = 20.0
_WORKER = "ceilings"
# Honest arms can pass the measured ceilings: matrix units multiply far faster.
_BEYOND_DOUBT = {"peak_gb_per_sec": 4, "peak_gflops": 64}
# What no core can do even from its first-level cache, for when nothing was measured.
_OF_ONE_CORE = {"peak_gb_per_sec": 1000.0, "peak_gflops": 20_000.0}
_AMOUNTS = {"peak_gb_per_sec": "bytes", "peak_gflops": "flops"}
_IMPOSSIBLE = (
    "its time is below what this machine physically allows for the problem's {}, so it cannot be "
    "doing all that work when timed. Look for work that `layout` or `setup` does for it, or that "
    "it skips; if it rightly needs less, correct `flops` or the layout's `bytes_read`."
)


class Ceilings:
    def __init__(self, crew: Crew, threads: int, is_cold: bool) -> None:
        self._crew = crew
        self._threads = threads
        self._is_cold = is_cold
        """Memory's bandwidth does not bound what is read from cache."""
        self._latest: dict[Device | None, dict[str, float]] = {}
        self._due_at: dict[Device, float] = {}
        self._renewed_at: dict[Device, float] = {}

    def renew(self, recipes: Iterable[Recipe]) -> None:
        """Before a block, with the arms stopped."""
        for device in {recipe.device for recipe in recipes if recipe.device and self._is_cold}:
            if time.monotonic() - self._renewed_at.get(device, -math.inf) > _RENEWED_AFTER_S:
                self._renewed_at[device], self._due_at[device] = time.monotonic(), time.monotonic()
                self._read(device, afresh=True)

    def read_if_due(self, recipe: Recipe) -> None:
        """Before a visit."""
        start, device = time.monotonic(), recipe.device
        if device is not None and start >= self._due_at.get(device, math.inf):
            self._crew.stop_all()
            if self._read(device, afresh=False):
                pause_s = (time.monotonic() - start) / _SHARE_OF_THE_TIME
                self._due_at[device] = start + min(pause_s, _RENEWED_AFTER_S)

    def _read(self, device: Device, afresh: bool) -> bool:
        try:
            process = self._crew.worker(_WORKER).process
            request = MeasureCeilings(device, _source(), afresh)
            self._latest[device] = process.ask(request, LONGEST_PREPARATION_S)
        except FailureError:  # no fault of any arm; the worker's log has the reason
            self._crew.dismiss([_WORKER])
            self._latest.pop(device, None)
            self._due_at[device] = self._renewed_at[device] = math.inf
            return False
        process.stop()
        return True

    def beside(self, outcome: Outcome, recipe: Recipe, arithmetic: str = "float32") -> Outcome:
        measured = dict(self._latest.get(recipe.device, {}))
        limits = {name: by * measured[name] for name, by in _BEYOND_DOUBT.items() if measured}
        if arithmetic != "int8":
            measured.pop("peak_int8_gops", None)
        if not limits and recipe.device is not None and recipe.device.kind == "cpu":
            limits = {name: self._threads * most for name, most in _OF_ONE_CORE.items()}
        caveats = dict(outcome.caveats)
        for name, limit in limits.items():
            if outcome.facts.get(_AMOUNTS[name], 0) / 1e9 > limit * median(outcome.samples):
                caveats["impossible"] = _IMPOSSIBLE.format(_AMOUNTS[name])
        return replace(outcome, facts=measured | outcome.facts, caveats=caveats)


@cache
def _source() -> str:
    return read_source(shipped_kernels() / "roofline.cl")
