"""What the toolchains of compiled kernels share: their launches and their buffers."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from orchestrator.errors import suggest
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.runners.kernel.worker.prepared import OUTPUT, Outputs, PreparedArm
from orchestrator.vocabulary import Scalar, spell
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.functions import WorkloadError
from orchestrator.workloads.interface import Launch
from orchestrator.workloads.work_sizes import evaluate

Buffer = TypeVar("Buffer")
_NOWHERE = (
    "the kernel has nowhere to write its result. Give it a pointer that is not const and not named "
    "like an input. If it updates an input in place, name that: Problem(inputs, {NAME: expected})"
)


@dataclass(frozen=True)
class Step:
    kernel: Any
    """As its toolchain knows it."""
    arguments: list[Any]
    stage: str | None
    global_size: tuple[int, ...] = ()
    local_size: tuple[int, ...] | None = None


class CompiledArm:
    has_setup = False

    def __init__(self, steps: Sequence[Step], inputs: ArmInputs, outputs: Outputs) -> None:
        self.steps, self.inputs = steps, inputs
        arrays = dict.fromkeys(a for step in steps for a in step.arguments if isinstance(a, str))
        for name in (name for name in (*outputs, *inputs.updated) if name not in arrays):
            named = f"the kernel takes no pointer '{name}', which is an output of the problem"
            raise WorkloadError(_NOWHERE if name == OUTPUT else named)
        self.buffers: Sequence[str] = [name for name in arrays if name not in outputs]
        held = {name: inputs.values[name] for name in self.buffers} | dict(outputs)
        self.forms = {name: (array.shape, array.dtype) for name, array in held.items()}
        self.footprint = inputs.footprint(self.buffers)
        self.stages: Sequence[str] = [*dict.fromkeys(step.stage for step in steps if step.stage)]


class LoadedBuffers(Generic[Buffer]):
    """A toolchain adds the four methods that are missing here, and those that launch."""

    ran_on: str | None = None

    def __init__(self, arm: CompiledArm, copies: int, outputs: Outputs) -> None:
        self._inputs, self._forms, self.buffers = arm.inputs, arm.forms, arm.buffers
        self._outputs = [*outputs, *arm.inputs.updated]

        def buffers(rotating: bool) -> dict[str, Buffer]:
            names = (name for name in arm.buffers if arm.inputs.rotates(name) == rotating)
            return {name: self._upload(_in_order(arm.inputs.values[name])) for name in names}

        self._shared = {name: self._upload(array) for name, array in outputs.items()}
        self._shared |= buffers(rotating=False)
        self._copies = [self._shared | buffers(rotating=True) for _ in range(copies)]
        self._bind(arm)

    def _upload(self, array: Array) -> Buffer:
        raise NotImplementedError

    def _copy_in(self, buffer: Buffer, array: Array) -> None:
        raise NotImplementedError

    def _copy_out(self, buffer: Buffer, array: Array) -> None:
        raise NotImplementedError

    def _bind(self, arm: CompiledArm) -> None:
        """Get its steps' arguments ready, so that a launch has little left to do."""
        raise NotImplementedError

    def refuse_unfinished_work(self, call_again: Callable[[], float]) -> None:
        """A kernel that has been waited for has none."""

    def device_seconds(self) -> float | None:
        return None

    def read(self, name: str, copy: int = 0) -> Array:
        array: Array = np.empty(*self._forms[name])
        self._copy_out(self._copies[copy][name], array)
        return array

    def write(self, copy: int, name: str, value: Array) -> None:
        self._copy_in(self._copies[copy][name], _in_order(value))

    def adopt(self, other: PreparedArm, copy: int = 0) -> Sequence[str] | None:
        assert isinstance(other, CompiledArm)
        if other.forms != self._forms:
            return None
        old, new = self._inputs.values, other.inputs.values
        spoilt = {*other.inputs.changed, *other.inputs.layout.scratch}
        names = [name for name in self.buffers if new[name] is not old[name] or name in spoilt]
        for name in names:
            self.write(copy, name, new[name])
        self._inputs = other.inputs
        self._bind(other)
        return names

    def read_outputs(self, copy: int = 0) -> Outputs:
        return {name: self.read(name, copy) for name in self._outputs}

    def write_outputs(self, outputs: Outputs) -> None:
        for name, array in outputs.items():
            self.write(0, name, array)


def _in_order(array: Array) -> Array:
    return np.asarray(array, order="C")


def define_options(inputs: ArmInputs, tuning: Iterable[tuple[str, Scalar]]) -> tuple[str, ...]:
    defines = {**inputs.layout.defines, **dict(tuning)}
    return tuple(f"-D{k}={spell(int(v) if isinstance(v, bool) else v)}" for k, v in defines.items())


def sized_launches(
    stated: Mapping[str, Sequence[str]], inputs: ArmInputs, outputs: Outputs
) -> list[Launch]:
    """The layout's, or one; with the sizes that the backend sets, or a work-item per output."""
    launches = inputs.layout.launches or [Launch(())]
    sizes: dict[str, Any] = {k: evaluate(v, inputs.values, k) for k, v in stated.items() if v}
    if sizes and len(launches) > 1:
        raise WorkloadError(f"{next(iter(sizes))}: the layout has several launches, and sizes each")
    arrays = [*outputs.values(), *(inputs.values[name] for name in inputs.updated)]
    items = {"global_size": (max(map(np.size, arrays)),)}
    return [
        replace(each, **sizes if np.size(each.global_size) else items | sizes) for each in launches
    ]


def whole_numbers(sizes: Sequence[int]) -> tuple[int, ...]:
    return tuple(map(int, np.atleast_1d(sizes)))


def kernel_named(name: str | None, names: Collection[str]) -> str:
    if name is None and len(names) != 1:
        raise WorkloadError(
            f"the source has {len(names)} kernels. Set `kernel` to one of: {', '.join(names)}"
            if names
            else "the source has no kernel"
        )
    if name is not None and name not in names:
        raise WorkloadError(f"the source has no kernel '{name}'. {suggest(name, names)}")
    return name or next(iter(names))
