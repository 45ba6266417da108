"""The toolchain of arms that are ggml's own operations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from orchestrator.runners.files import digest_of
from orchestrator.runners.kernel.recipes import GgmlRecipe
from orchestrator.runners.kernel.worker.caches import cpu_cache_bytes
from orchestrator.runners.kernel.worker.ggml_graphs import Graphs
from orchestrator.runners.kernel.worker.ggml_library import Library
from orchestrator.runners.kernel.worker.ggml_operations import OPERATIONS, reading
from orchestrator.runners.kernel.worker.inputs import ArmInputs, Footprint
from orchestrator.runners.kernel.worker.prepared import OUTPUT, ArmError, Outputs, PreparedArm
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.interface import Layout, UnsupportedError


class GgmlArm:
    stages: Sequence[str] = ()
    device_memory_bytes: int | None = None
    has_setup = may_load_lazily = False

    def __init__(self, recipe: GgmlRecipe, inputs: ArmInputs, outputs: Outputs) -> None:
        self.ggml = _library(recipe.files, recipe.sha256)
        self.operation = operation = OPERATIONS[str(recipe.workload)](inputs.values)
        self.inputs = replace(inputs, layout=Layout(arithmetic=operation.arithmetic))
        cold = sum(tensor.data.nbytes for tensor in operation.cold.values())
        warm = sum(tensor.data.nbytes for tensor in operation.warm.values())
        self.footprint = Footprint(cold, cold, warm)
        self.cache_bytes = cpu_cache_bytes()
        self.threads: int = inputs.values["threads"]
        self.buffer_type = self._repacking() if recipe.repack else None

    def load(self, copies: int, outputs: Outputs) -> "LoadedGgmlArm":
        return LoadedGgmlArm(self, copies, outputs)

    def _repacking(self) -> int:
        trial = Graphs(self.ggml, self.threads, self.operation)
        for buffer_type in filter(trial.supports, self.ggml.repacking_buffer_types()):
            return buffer_type
        raise UnsupportedError("this build does not repack weights of this type and shape")


class LoadedGgmlArm:
    ran_on: str | None = None

    def __init__(self, arm: GgmlArm, copies: int, outputs: Outputs) -> None:
        self._arm = arm
        self._graphs = Graphs(arm.ggml, arm.threads, arm.operation)
        self._output = self._graphs.load(copies, arm.buffer_type).reshape(outputs[OUTPUT].shape)
        self._evictor: Graphs | None = None
        self.buffers: Sequence[str] = list(arm.operation.warm)
        self.write_outputs(outputs)

    def launch(self, copy: int, stage: str | None = None) -> None:
        self._graphs.queue(copy)

    def finish(self) -> None:
        self._graphs.compute()

    def refuse_unfinished_work(self, call_again: Callable[[], float]) -> None:
        """A graph that has been computed has none."""

    def device_seconds(self) -> None:
        return None

    def read(self, name: str, copy: int = 0) -> Array:
        return self._graphs.warm(name).copy()

    def write(self, copy: int, name: str, value: Array) -> None:
        self._graphs.warm(name)[...] = value

    def adopt(self, other: PreparedArm, copy: int = 0) -> Sequence[str] | None:
        assert isinstance(other, GgmlArm)
        own, theirs = self._arm.inputs.values, other.inputs.values
        if any(own[name] is not theirs[name] for name in other.operation.cold):
            return None
        for name, tensor in other.operation.warm.items():
            self.write(copy, name, tensor.data)
        return self.buffers

    def read_outputs(self, copy: int = 0) -> Outputs:
        return {OUTPUT: self._output.copy()}

    def write_outputs(self, outputs: Outputs) -> None:
        self._output[...] = outputs[OUTPUT]

    def evict(self, size: int) -> None:
        """With ggml's own threads: those of BLAS would go on spinning beside them."""
        if self._evictor is None:
            self._evictor = Graphs(self._arm.ggml, self._arm.threads, reading(size))
            self._evictor.load(1)
        self._evictor.queue(0)
        self._evictor.compute()


@cache
def _library(files: tuple[str, ...], sha256: str) -> Library:
    if digest_of(map(Path, files)) != sha256:
        folder = Path(files[0]).parent
        raise ArmError("load_error", f"the libraries in {folder} were replaced during the sweep")
    return Library(files[0], files[1:])
