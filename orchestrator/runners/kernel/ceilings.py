"""The ceilings of the arms' devices, and whether a figure is beyond what they allow."""

import time
from collections.abc import Iterable
from dataclasses import replace
from statistics import median

from orchestrator.runners.kernel.crew import Crew
from orchestrator.runners.kernel.draws import LONGEST_PREPARATION_S
from orchestrator.runners.kernel.messages import MeasureCeilings
from orchestrator.runners.kernel.process import FailureError
from orchestrator.runners.kernel.recipes import Recipe
from orchestrator.runners.outcome import Outcome
from orchestrator.system.opencl import Device

# The ceilings of a shared machine move, so they are measured again and again between blocks.
_FRESH_FOR_S = 20.0
_WORKER = "ceilings"
# Honest arms pass the measured ceilings by some way: 8-bit and matrix units multiply far faster.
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
        self._stale_at: dict[Device, float] = {}

    def refresh(self, recipes: Iterable[Recipe]) -> None:
        """The arms must be stopped."""
        for device in {recipe.device for recipe in recipes if recipe.device and self._is_cold}:
            if time.monotonic() < self._stale_at.get(device, 0):
                continue
            try:
                process = self._crew.worker(_WORKER).process
                self._latest[device] = process.ask(MeasureCeilings(device), LONGEST_PREPARATION_S)
                self._stale_at[device] = time.monotonic() + _FRESH_FOR_S
            except FailureError:  # no fault of any arm; the worker's log has the reason
                self._crew.dismiss([_WORKER])
                self._stale_at[device] = float("inf")

    def beside(self, outcome: Outcome, recipe: Recipe) -> Outcome:
        measured = self._latest.get(recipe.device, {})
        limits = {name: _BEYOND_DOUBT[name] * peak for name, peak in measured.items()}
        if not limits and recipe.device is not None and recipe.device.kind == "cpu":
            limits = {name: self._threads * most for name, most in _OF_ONE_CORE.items()}
        caveats = dict(outcome.caveats)
        for name, limit in limits.items():
            if outcome.facts.get(_AMOUNTS[name], 0) / 1e9 > limit * median(outcome.samples):
                caveats["impossible"] = _IMPOSSIBLE.format(_AMOUNTS[name])
        return replace(outcome, facts=measured | outcome.facts, caveats=caveats)
