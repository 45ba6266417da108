"""One case in a worker: the inputs that it holds, and each arm's one-time packing of them."""

import sys
import time
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

import numpy as np

from orchestrator.runners.kernel.messages import Draw, InputSet
from orchestrator.runners.kernel.recipes import Recipe
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.runners.kernel.worker.prepared import PreparedArm
from orchestrator.runners.kernel.worker.problem import Drawn, case_of, make, read_from
from orchestrator.runners.kernel.worker.verify import Reference
from orchestrator.workloads.functions import Function, WorkloadError, bind, parameters
from orchestrator.workloads.interface import Layout


@dataclass
class _Held:
    draw: Draw
    drawn: Drawn | None
    layouts: dict[object, Layout] = field(default_factory=dict)


@dataclass(frozen=True)
class Ready:
    """An arm that is compiled and packed for one set of inputs."""

    arm: PreparedArm
    reference: Reference
    flops: int
    input_bytes: int
    """Of the problem, and so the same for every arm."""


class HeldCase:
    def __init__(self) -> None:
        self._held: dict[int, _Held] = {}
        self.sample_s: dict[str, float] = {}
        """Of the arms that have been visited in this process, and so have warmed up."""
        self.visits: Counter[str] = Counter()
        self.packing_s = 0.0

    def hold(self, draw: Draw, file: int | None, kept: Collection[int]) -> None:
        self._held = {seed: held for seed, held in self._held.items() if seed in kept}
        self._held[draw.seed] = _Held(draw, None if file is None else read_from(file))

    def ready(self, recipe: Recipe, inputs: InputSet, changed: Collection[str] = ()) -> Ready:
        held = self._held[inputs.seed]
        # Before the workload's own imports, which may hold another version of the same package.
        taken = {name for function in recipe.functions for name in parameters(function.load())}
        arms_path = list(sys.path)
        held.drawn = drawn = held.drawn or make(held.draw)
        variant = drawn.variants[inputs.variant]
        values: dict[str, Any] = {"threads": held.draw.threads, **held.draw.params}
        if held.draw.problem is not None and "case" in taken:
            values.setdefault("case", case_of(held.draw))
        sys.path[:] = dict.fromkeys([*arms_path, *sys.path])  # for what the arm imports later
        values |= variant.inputs
        tuning = dict(recipe.tuning)
        start = time.monotonic()
        asked = {"kernel_source": getattr(recipe, "source", ""), **tuning}
        layout = _layout(recipe.layout, values, asked, held) if recipe.layout else Layout()
        self.packing_s += time.monotonic() - start
        own = {**layout.defines, **values, **tuning, **layout.inputs, **layout.scratch}
        updated, names = variant.reference.updated, variant.reference.names
        arm_inputs = ArmInputs(
            own, variant.inputs.keys(), drawn.warm, layout, {*changed, *updated}, updated, names
        )
        return Ready(
            arm=resolve_name(recipe.TOOLCHAIN)(recipe, arm_inputs, variant.reference.poison),
            reference=variant.reference,
            flops=drawn.flops,
            input_bytes=sum(v.nbytes for v in values.values() if isinstance(v, np.ndarray)),
        )


def _layout(
    function: Function, values: Mapping[str, Any], tuning: Mapping[str, Any], held: _Held
) -> Layout:
    """Shared by the arms and variants that differ only in values that it does not take."""
    assert held.drawn is not None
    pack, of_the_problem = function.load(), held.drawn.variants[0].inputs
    taken = [
        repr(tuning[name]) if name in tuning else id(values[name]) if name in of_the_problem else ""
        for name in parameters(pack)
    ]
    if (key := (function, *taken)) not in held.layouts:
        made = bind(pack, {**values, **tuning})()
        if not isinstance(made, Layout | Mapping):
            raise WorkloadError(
                f"{function.name}() must return a dict of inputs, or an orchestrator.Layout"
            )
        held.layouts[key] = made if isinstance(made, Layout) else Layout(made)
    return held.layouts[key]
