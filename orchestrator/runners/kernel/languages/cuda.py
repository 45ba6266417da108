"""The settings of `cuda` backends."""

import json
import os
import sys
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from typing import Annotated

from pydantic import Field

from orchestrator.errors import UsageError
from orchestrator.runners.kernel.arm_files import ArmFiles
from orchestrator.runners.kernel.languages.c_family import CFamilyBackend
from orchestrator.runners.kernel.recipes import CudaRecipe, Recipe
from orchestrator.runners.kernel.settings import WorkSize, preview_sizes
from orchestrator.spec.config import Config
from orchestrator.spec.constraints import Expression
from orchestrator.spec.metrics import DEVICE_SECONDS, SECONDS
from orchestrator.spec.validation import Integer
from orchestrator.system.opencl import opencl_devices
from orchestrator.system.resources import visible_gpus
from orchestrator.system.sources import output_of
from orchestrator.vocabulary import Params, counted
from orchestrator.workloads.expressions import names_in

_DESCRIBER = "orchestrator.runners.kernel.worker.cuda_driver"
_LONGEST_LISTING_S = 120


class CudaBackend(CFamilyBackend):
    METRICS = (SECONDS, DEVICE_SECONDS)

    global_size: WorkSize = ()
    local_size: WorkSize = ()
    shared_bytes: Expression | None = None
    device: Annotated[Integer, Field(ge=0)] = 0

    def resources(self) -> frozenset[str]:
        visible = visible_gpus(os.environ) or []
        return frozenset(visible[self.device :][:1] or [f"gpu-{self.device}"])

    def missing_programs(self) -> Iterable[str]:
        return () if find_spec("cuda") else ["the extra orchestrator[cuda]"]

    def preview(self, case: Params, config: Config) -> str | None:
        return preview_sizes(self._sizes(), case | self.defines, config, needs_whole_groups=False)

    def recipe(self, files: ArmFiles, threads: int) -> tuple[Recipe | None, Params]:
        gpus = _gpus()
        if gpus and self.device >= len(gpus):
            raise UsageError(
                f"device: CUDA sees {counted(len(gpus), 'GPU')}, and numbers them from 0, so there "
                f"is no device {self.device}."
            )
        facts = gpus[self.device] if gpus else {}
        # The ceilings are measured through OpenCL, which lists NVIDIA's GPUs in the same order.
        twins = [each for each in opencl_devices() if "CUDA" in each.platform][self.device :][:1]
        recipe = CudaRecipe(
            layout=files.optional_function(self.layout),
            tuning=tuple(self.defines.items()),
            tolerance=self.tolerance,
            device=next((each for each in twins if each.name == facts.get("device")), None),
            tree=files.tree(self.tree()),
            kernel=self.kernel,
            ordinal=self.device,
            sizes=self._sizes(),
        )
        return recipe, facts

    def _sizes(self) -> dict[str, tuple[str, ...]]:
        return {
            "global_size": self.global_size,
            "local_size": self.local_size,
            "shared_bytes": () if self.shared_bytes is None else (self.shared_bytes,),
        }

    def _names_read(self) -> set[str]:
        expressions = (each for sizes in self._sizes().values() for each in sizes)
        return super()._names_read().union(*map(names_in, expressions))


@cache
def _gpus() -> list[Params]:
    """From a process of its own, since a broken driver can crash or hang whoever asks."""
    said = output_of(sys.executable, "-P", "-m", _DESCRIBER, timeout_s=_LONGEST_LISTING_S) or ""
    return [json.loads(line) for line in said.splitlines() if line.startswith('{"device"')]
