"""Arms that are Python calls."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator.runners.kernel.caches import cpu_cache_bytes
from orchestrator.runners.kernel.inputs import ArmInputs
from orchestrator.runners.kernel.messages import PythonArm
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.functions import WorkloadError, bind, parameters


class HostArm:
    def __init__(self, arm: PythonArm, inputs: ArmInputs) -> None:
        self.inputs = inputs
        self.functions = {function.name: function.load() for function in arm.functions}
        self.setup = arm.setup.load() if arm.setup else None
        self.synchronize = arm.synchronize.load() if arm.synchronize else lambda: None
        takers = [*self.functions.values(), *filter(None, [self.setup])]
        self.used = {name for function in takers for name in parameters(function)}
        self.footprint = inputs.footprint(self.used)
        self.stages: Sequence[str] = list(self.functions) if len(self.functions) > 1 else []
        self.cache_bytes = cpu_cache_bytes()

    def load(self, copies: int, output: Array) -> "LoadedHostArm":
        return LoadedHostArm(self, copies, output)


class LoadedHostArm:
    def __init__(self, arm: HostArm, copies: int, output: Array) -> None:
        inputs = arm.inputs
        arrays = sorted(filter(inputs.is_array, arm.used))

        def fresh(cold: bool) -> dict[str, Array]:
            names = (name for name in arrays if inputs.is_cold(name) == cold)
            return {name: inputs.values[name].copy(order="K") for name in names}

        shared = {**inputs.values, **fresh(cold=False), "output": output}
        self._values = [_set_up(arm.setup, shared | fresh(cold=True)) for _ in range(copies)]
        self._calls = [_calls(arm.functions, values) for values in self._values]
        self._takes_output = "output" in parameters([*arm.functions.values()][-1])
        self._last_copy, self._returned = 0, None
        self._scratch: Array | None = None
        self.finish = arm.synchronize

    def launch(self, copy: int, stage: str | None = None) -> None:
        self._last_copy = copy
        for call in self._calls[copy][stage]:
            self._returned = call()

    def device_seconds(self) -> None:
        return None

    def read_output(self) -> Array:
        result: Any = self._returned
        if result is None or self._takes_output:
            result = self._values[self._last_copy]["output"]
        if hasattr(result, "detach"):  # a PyTorch tensor, which may be on a GPU, or in bfloat16
            result = result.detach().cpu()
            result = result.double() if result.is_floating_point() else result
        return np.asarray(result)

    def evict(self, size: int) -> None:
        if self._scratch is None:
            self._scratch = np.ones((max(1, size // 4096), 1024), np.float32)
        self._scratch @ self._scratch[0]  # through BLAS, so that every core's caches are swept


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
