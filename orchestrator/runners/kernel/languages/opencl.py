"""The settings of `opencl` backends."""

import re
from collections.abc import Set
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from orchestrator.errors import UsageError, suggest
from orchestrator.runners.kernel.arm_files import ArmFiles
from orchestrator.runners.kernel.devices import choose_device, resource_of
from orchestrator.runners.kernel.python_files import find_function
from orchestrator.runners.kernel.recipes import OpenCLRecipe, Recipe
from orchestrator.runners.kernel.settings import (
    Identifier,
    KernelBackend,
    WorkSize,
    default_layout,
    parameters_of,
    preview_sizes,
    varied_keys,
)
from orchestrator.runners.kernel.sources import code_of, find_source, macros_read_by, read_source
from orchestrator.spec.backend import VARY_ONE_BACKEND
from orchestrator.spec.config import Config
from orchestrator.spec.metrics import CPU_SECONDS, DEVICE_SECONDS, SECONDS
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import OneOrMore, Settings, Text, Value
from orchestrator.system.opencl import opencl_devices
from orchestrator.vocabulary import Params
from orchestrator.workloads.expressions import names_in


class GpuVariant(Settings):
    """What takes the place of a backend's own settings on a GPU."""

    source: Text | None = None
    layout: Text | None = None
    kernel: Identifier | None = None
    global_size: WorkSize | None = None
    local_size: WorkSize | None = None


class OpenCLBackend(KernelBackend):
    METRICS = (SECONDS, DEVICE_SECONDS, CPU_SECONDS)

    source: Text
    kernel: Identifier | None = None
    global_size: WorkSize = ()
    local_size: WorkSize = ()
    defines: dict[Identifier, Value] = Field(default_factory=dict)
    build_options: OneOrMore[Text] = ()
    device: Text | None = None
    gpu: GpuVariant | None = None

    @classmethod
    def with_values(cls, raw: dict[str, Any], values: Params) -> dict[str, Any]:
        return cls.with_spare_values_in("defines", raw, values)

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        name, workload = self._needed_workload(config, origin, where)

        def found(settings: Self | GpuVariant, key: str) -> dict[str, str]:
            paths = {}
            if settings.source is not None:
                paths["source"] = find_source(settings.source, origin, f"{key}.source")
            if settings.layout is not None:
                paths["layout"] = find_function(settings.layout, workload, origin, f"{key}.layout")
            return paths

        resolved = self.model_copy(
            update={
                "workload": name,
                "layout": default_layout(workload),
                "device": self.device or config.device,
                "gpu": self.gpu and self.gpu.model_copy(update=found(self.gpu, f"{where}.gpu")),
                **found(self, where),
            }
        )
        resolved._refuse_unused_defines(varied_keys(config, where), where)
        return resolved

    def reads(self, name: str) -> bool:
        sizes = map(names_in, (*self.global_size, *self.local_size))
        macros = macros_read_by(read_source(Path(self.source)))
        return name in macros.union(*sizes, parameters_of([self.layout]))

    def resources(self) -> frozenset[str]:
        return frozenset([resource_of(self.device)])

    def recipe(self, files: ArmFiles, threads: int) -> tuple[Recipe | None, Params]:
        device = choose_device(opencl_devices(), self.device)
        own = self.on_gpu() if device is not None and device.kind == "gpu" else self
        source = files.kernel(Path(own.source))
        if device is None:
            return None, {}
        facts: Params = {
            "device": device.name,
            "platform": device.platform,
            "driver": device.driver,
        }
        if device.kind == "cpu":
            facts["threads"] = threads
        elif device.kind == "gpu" and self.gpu is not None:
            facts["variant"] = "gpu"
        recipe = OpenCLRecipe(
            layout=files.optional_function(own.layout),
            tuning=tuple(own.defines.items()),
            tolerance=own.tolerance,
            device=device,
            source=source,
            file_name=Path(own.source).name,
            kernel=own.kernel,
            global_size=own.global_size,
            local_size=own.local_size,
            options=own.build_options,
        )
        return recipe, facts

    def preview(self, case: Params, config: Config) -> str | None:
        own, on_gpu = (
            {"global_size": each.global_size, "local_size": each.local_size}
            for each in (self, self.on_gpu())
        )
        device = None if own == on_gpu else choose_device(opencl_devices(), self.device)
        stated = on_gpu if device is not None and device.kind == "gpu" else own
        return preview_sizes(stated, case | self.defines, config)

    def on_gpu(self) -> Self:
        return self.model_copy(update=self.gpu.model_dump(exclude_none=True) if self.gpu else {})

    def _refuse_unused_defines(self, varied: Set[str], where: str) -> None:
        """A misspelt define would compare a kernel with itself."""
        if not self.defines:
            return
        mentioned: set[str] = set()
        used: set[str] = set()
        for variant in (self, self.on_gpu()):
            source = read_source(Path(variant.source))
            if "#include" in code_of(source):  # one that only the compiler can find
                return
            sizes = (*variant.global_size, *variant.local_size)
            used.update(macros_read_by(source), *map(names_in, sizes))
            used.update(parameters_of([variant.layout]))
            mentioned.update(re.findall(r"\w+", source), used)
        file = Path(self.source).name
        for name in (name for name in self.defines if name not in mentioned):
            choices = [*sorted(filter(str.isupper, used)), *type(self).model_fields]
            raise UsageError(
                f"{where}: '{name}' is neither a setting nor a macro that {file} uses. "
                f"{suggest(name, choices)} {VARY_ONE_BACKEND}"
            )
        for name in (self.defines.keys() & varied) - used:
            raise UsageError(
                f"{where}: varying '{name}' has no effect, since {file} has it only in a comment, "
                f"or defines it itself. Put a default between #ifndef {name} and #endif."
            )
