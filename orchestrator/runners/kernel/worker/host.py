"""The toolchain of arms that are Python calls."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy as shallow_copy
from typing import Any

import numpy as np

from orchestrator.runners.kernel.recipes import PythonRecipe
from orchestrator.runners.kernel.worker.caches import cpu_cache_bytes
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.runners.kernel.worker.prepared import PreparedArm, have_same_form, same_bytes
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.functions import WorkloadError, bind, parameters

_CONTAINERS = (list, dict, set, bytearray)


class HostArm:
    device_memory_bytes: int | None = None

    def __init__(self, recipe: PythonRecipe, inputs: ArmInputs, output: Array) -> None:
        self.inputs = inputs
        self.functions = {function.name: function.load() for function in recipe.stages}
        self.setup = recipe.setup.load() if recipe.setup else None
        self.synchronize = recipe.synchronize.load() if recipe.synchronize else None
        takers = [*self.functions.values(), *filter(None, [self.setup])]
        self._used = {name for taker in takers for name in parameters(taker)} & {*inputs.values}
        self.buffers: Sequence[str] = sorted(
            name
            for name in self._used - {"output"}
            if inputs.is_array(name)
            or (name in inputs.of_the_problem and type(inputs.values[name]) in _CONTAINERS)
        )
        self.footprint = inputs.footprint(self._used)
        self.stages: Sequence[str] = list(self.functions) if len(self.functions) > 1 else []
        self.cache_bytes = cpu_cache_bytes()
        self.has_setup = self.may_load_lazily = self.setup is not None
        self._output_form = output.shape, output.dtype

    def load(self, copies: int, output: Array) -> "LoadedHostArm":
        return LoadedHostArm(self, copies, output)

    def fits_buffers_of(self, other: PreparedArm) -> bool:
        assert isinstance(other, HostArm)
        if self.has_setup or self._output_form != other._output_form:
            return False
        own, theirs = self.inputs.values, other.inputs.values
        others = self._used - {*self.buffers, "case"}
        return have_same_form(self, other) and all(same_bytes(own[n], theirs[n]) for n in others)


class LoadedHostArm:
    def __init__(self, arm: HostArm, copies: int, output: Array) -> None:
        self._arm = arm
        inputs = arm.inputs

        def fresh(rotating: bool) -> dict[str, Any]:
            names = (name for name in arm.buffers if inputs.rotates(name) == rotating)
            return {name: _copy_of(inputs.values[name]) for name in names}

        self._output = output.copy()
        shared = {**inputs.values, **fresh(rotating=False), "output": self._output}
        self._values = [_set_up(arm.setup, shared | fresh(rotating=True)) for _ in range(copies)]
        self._calls = [_calls(arm.functions, values) for values in self._values]
        self._takes_output = "output" in parameters([*arm.functions.values()][-1])
        self._last_copy, self._returned = 0, None
        self._scratch: Array | None = None
        self.finish: Callable[[], None] = arm.synchronize or (lambda: None)

    def launch(self, copy: int, stage: str | None = None) -> None:
        self._last_copy = copy
        for call in self._calls[copy][stage]:
            self._returned = call()

    def refuse_unfinished_work(self) -> None:
        from orchestrator.runners.kernel.worker import background

        def call() -> object:
            self.launch(0)
            return self._returned

        background.refuse_lazy_result(self._returned)
        for stage in self._arm.stages[:-1]:
            background.refuse_lazy_function(self._arm.functions[stage])
        if self._arm.synchronize is None:
            background.refuse_background_work(self._returned, call)

    def device_seconds(self) -> None:
        return None

    def read(self, name: str, copy: int = 0) -> Any:
        return self._values[copy][name]

    def write(self, copy: int, name: str, value: Any) -> None:
        held = self._values[copy][name]
        if isinstance(held, dict | set):
            value = shallow_copy(value)
            held.clear()
            held.update(value)
        else:
            held[... if isinstance(held, np.ndarray) else slice(None)] = value

    def read_output(self) -> Array:
        result: Any = self._returned
        if result is None or self._takes_output:
            result = self._values[self._last_copy]["output"]
        if hasattr(result, "detach"):  # a PyTorch tensor, which may be on a GPU, or in bfloat16
            result = result.detach().cpu()
            result = result.double() if result.is_floating_point() else result
        return np.asarray(result)

    def write_output(self, output: Array) -> None:
        self._output[...] = output

    def evict(self, size: int) -> None:
        if self._scratch is None:
            self._scratch = np.ones((max(1, size // 4096), 1024), np.float32)
        self._scratch @ self._scratch[0]  # through BLAS, so that every core's caches are swept


def _copy_of(value: Any) -> Any:
    return value.copy(order="K") if isinstance(value, np.ndarray) else shallow_copy(value)


def _set_up(setup: Callable[..., Any] | None, values: dict[str, Any]) -> dict[str, Any]:
    if setup is None:
        return values
    made = bind(setup, values)()
    if not isinstance(made, Mapping | None):
        raise WorkloadError(f"{setup.__name__}() must return a dict of inputs, or nothing")
    return {**values, **(made or {})}


def _calls(
    functions: Mapping[str, Callable[..., Any]], values: Mapping[str, Any]
) -> dict[str | None, list[Callable[[], Any]]]:
    """What each stage calls, and what the whole does."""
    bound = {name: bind(function, values) for name, function in functions.items()}
    return {None: [*bound.values()], **{name: [call] for name, call in bound.items()}}
