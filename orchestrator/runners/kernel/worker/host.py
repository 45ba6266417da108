"""The toolchain of arms that are Python calls."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator.runners.kernel.recipes import PythonRecipe
from orchestrator.runners.kernel.worker.caches import cpu_cache_bytes
from orchestrator.runners.kernel.worker.gpu_libraries import Gpu, gpus_in_use
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.runners.kernel.worker.prepared import OUTPUT, ArmError, Outputs, PreparedArm
from orchestrator.runners.kernel.worker.values import (
    as_array,
    copy_of,
    is_container,
    is_immutable,
    is_tensor,
    overwrite,
)
from orchestrator.vocabulary import counted
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.functions import WorkloadError, bind, parameters


class HostArm:
    device_memory_bytes: int | None = None

    def __init__(self, recipe: PythonRecipe, inputs: ArmInputs, outputs: Outputs) -> None:
        self.inputs = inputs
        self.functions = {function.name: function.load() for function in recipe.stages}
        self.setup = recipe.setup.load() if recipe.setup else None
        self.synchronize = recipe.synchronize.load() if recipe.synchronize else None
        takers = [*self.functions.values(), *filter(None, [self.setup])]
        taken = {name for taker in takers for name in parameters(taker)}
        self.used = taken.intersection(inputs.values).difference(outputs)
        self.footprint = inputs.footprint(self.used)
        self.stages: Sequence[str] = list(self.functions) if len(self.functions) > 1 else []
        self.cache_bytes = cpu_cache_bytes()
        self.has_setup = self.may_load_lazily = self.setup is not None
        self.output_forms = {name: (array.shape, array.dtype) for name, array in outputs.items()}

    def load(self, copies: int, outputs: Outputs) -> "LoadedHostArm":
        return LoadedHostArm(self, copies, outputs)


class LoadedHostArm:
    def __init__(self, arm: HostArm, copies: int, outputs: Outputs) -> None:
        self._arm = arm
        self._outputs = {name: array.copy() for name, array in outputs.items()}
        shared = {**arm.inputs.values, **_fresh(arm, rotating=False), **self._outputs}
        self._values, made = [], dict[str, Any]()
        for _ in range(copies):
            values = shared | _fresh(arm, rotating=True)
            made = _set_up(arm.setup, values)
            self._values.append(values | made)
        self._calls = [_calls(arm.functions, values) for values in self._values]
        taken = {name for function in arm.functions.values() for name in parameters(function)}
        first, given = self._values[0], arm.inputs.of_the_problem
        self._taken = sorted(taken & first.keys() - outputs.keys())
        # An empty container from `setup` is the arm's own state, and other objects are opaque.
        self._state = {name for name, value in made.items() if is_container(value) and not value}
        self._is_opaque = any(
            not (is_tensor(made[name]) or is_immutable(made[name]) or name in self._state)
            for name in made.keys() & taken
        )
        self.buffers: Sequence[str] = [
            name
            for name in self._taken
            if is_tensor(first[name])
            or (is_container(first[name]) and name in given and name not in self._state)
        ]
        # An earlier stage may take an unnamed output as scratch, and the last return the result.
        fillers = parameters([*arm.functions.values()][-1]) if OUTPUT in outputs else taken
        self._to_return = [n for n in arm.inputs.outputs if n not in outputs or n not in fillers]
        self._returned: Any = None
        self._has_launched = self._knows_its_gpus = False
        self._gpus: list[Gpu] = []
        self.ran_on: str | None = None
        self._scratch: Array | None = None

    def launch(self, copy: int, stage: str | None = None) -> None:
        self._has_launched = True
        for call in self._calls[copy][stage]:
            self._returned = call()

    def finish(self) -> None:
        if self._arm.synchronize is not None:
            self._arm.synchronize()
        elif not self._knows_its_gpus:
            self._gpus, self._knows_its_gpus = gpus_in_use(), self._has_launched
            self.ran_on = ", ".join(dict.fromkeys(gpu.name for gpu in self._gpus)) or None
        for gpu in self._gpus:
            gpu.wait()

    def refuse_unfinished_work(self, call_again: Callable[[], float]) -> None:
        from orchestrator.runners.kernel.worker import background

        def result_of_a_call() -> object:
            call_again()
            return self._returned

        background.refuse_lazy_result(self._returned)
        for stage in self._arm.stages[:-1]:
            background.refuse_lazy_function(self._arm.functions[stage])
        if self._arm.synchronize is None:
            background.refuse_background_work(self._returned, result_of_a_call)
        for result in self._returned_outputs().values():
            background.refuse_work_on_reading(result, call_again, self.read_outputs)

    def device_seconds(self) -> None:
        return None

    def read(self, name: str, copy: int = 0) -> Any:
        return self._values[copy][name]

    def write(self, copy: int, name: str, value: Any) -> None:
        overwrite(self._values[copy][name], value)

    def adopt(self, other: PreparedArm, copy: int = 0) -> Sequence[str] | None:
        assert isinstance(other, HostArm)
        if self._is_opaque or other.output_forms != self._arm.output_forms:
            return None
        new = {**other.inputs.values, **_fresh(other, False), **_fresh(other, True)}
        new |= self._outputs
        new |= _set_up(other.setup, new)
        held = self._values[copy]
        written = [name for name in self.buffers if overwrite(held[name], new[name])]
        held.update({name: new[name] for name in {*self._taken} - {*written, *self._state}})
        self._calls[copy] = _calls(other.functions, held)
        return written

    def read_outputs(self, copy: int = 0) -> Outputs:
        found = self._values[copy] | self._returned_outputs()
        return {name: as_array(found[name]) for name in self._arm.inputs.outputs}

    def write_outputs(self, outputs: Outputs) -> None:
        for name, array in outputs.items():
            self._outputs[name][...] = array

    def _returned_outputs(self) -> dict[str, Any]:
        """A dict has them by name. A tuple has all in order, or those that it did not write."""
        result, wanted, inputs = self._returned, self._to_return, self._arm.inputs
        if result is None or not wanted:
            return {}
        if isinstance(result, Mapping) and wanted != [OUTPUT]:
            return {name: result[name] for name in wanted if name in result}
        parts = result if isinstance(result, tuple) and len(inputs.outputs) > 1 else (result,)
        for names in (inputs.outputs, wanted, [n for n in wanted if n not in inputs.updated]):
            if len(names) == len(parts):
                return {n: part for n, part in zip(names, parts, strict=True) if n in wanted}
        cause = f"it returns {counted(len(parts), 'value')}, and should return {', '.join(wanted)}"
        raise ArmError("wrong_result", cause)

    def evict(self, size: int) -> None:
        if self._scratch is None:
            self._scratch = np.ones((max(1, size // 4096), 1024), np.float32)
        self._scratch @ self._scratch[0]  # through BLAS, so that every core's caches are swept


def _fresh(arm: HostArm, rotating: bool) -> dict[str, Any]:
    """Copies of the inputs that a call could write into."""
    inputs = arm.inputs
    return {
        name: copy_of(value)
        for name in arm.used
        if inputs.rotates(name) == rotating
        if is_tensor(value := inputs.values[name])
        or (is_container(value) and name in inputs.of_the_problem)
    }


def _set_up(setup: Callable[..., Any] | None, values: dict[str, Any]) -> dict[str, Any]:
    made = bind(setup, values)() if setup else None
    if setup and not isinstance(made, Mapping | None):
        raise WorkloadError(f"{setup.__name__}() must return a dict of inputs, or nothing")
    return dict(made or {})


def _calls(
    functions: Mapping[str, Callable[..., Any]], values: Mapping[str, Any]
) -> dict[str | None, list[Callable[[], Any]]]:
    """What each stage calls, and what the whole does."""
    bound = {name: bind(function, values) for name, function in functions.items()}
    return {None: [*bound.values()], **{name: [call] for name, call in bound.items()}}
