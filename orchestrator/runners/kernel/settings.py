"""The settings of `opencl` and `python` backends."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StringConstraints

from orchestrator.errors import UsageError, suggest
from orchestrator.runners.kernel.arm_files import ArmFiles
from orchestrator.runners.kernel.cases import workload_cases
from orchestrator.runners.kernel.devices import choose_device, resource_of
from orchestrator.runners.kernel.inspection import inspect_module
from orchestrator.runners.kernel.python_files import find_function, find_workload
from orchestrator.runners.kernel.recipes import OpenCLRecipe, PythonRecipe, Recipe
from orchestrator.runners.kernel.sources import code_of, find_source, macros_read_by, read_source
from orchestrator.spec.arms import Arm
from orchestrator.spec.backend import VARY_ONE_BACKEND, Backend
from orchestrator.spec.cases import Case
from orchestrator.spec.config import Config
from orchestrator.spec.metrics import CPU_SECONDS, DEVICE_SECONDS, PEAK_MEMORY, SECONDS
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import Number, OneOrMore, Settings, Text, Value
from orchestrator.system.opencl import opencl_devices
from orchestrator.vocabulary import Params
from orchestrator.workloads.functions import Function
from orchestrator.workloads.work_sizes import names_in


def _arithmetic(expression: str) -> str:
    names_in(expression)
    return expression


Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]
WorkSize = Annotated[OneOrMore[Annotated[Text, AfterValidator(_arithmetic)]], Field(max_length=3)]


class KernelBackend(Backend):
    """An implementation of a workload."""

    RUNNER = "orchestrator.runners.kernel.runner:KernelRunner"
    HAS_OWN_CASES = True
    IS_RESIDENT = True

    workload: Text | None = None
    layout: Text | None = None
    tolerance: Annotated[Number, Field(gt=0, lt=1)] | None = None

    @classmethod
    def cases(cls, config: Config, origin: Origin, arms: Sequence[Arm]) -> Iterable[Case]:
        return workload_cases(config, origin)

    def applies_to(self, case: Params, config: Config) -> bool:
        return self.workload == case.get("workload", config.workload)

    def recipe(self, files: ArmFiles, threads: int) -> tuple[Recipe | None, Params]:
        """For the worker, or None if there is no device; and facts for the manifest."""
        raise NotImplementedError

    def _workload(self, config: Config, origin: Origin, where: str) -> tuple[str | None, ...]:
        """Its name, and the reference to its problem function."""
        name = self.workload or config.workload
        if config.workload is not None and name != config.workload:
            find_workload(config.workload, origin)  # it may only be misspelt
            raise UsageError(
                f"{where}: this backend is for the workload {name}, and the sweep's is "
                f"{config.workload}. Choose another backend, or another sweep."
            )
        key = "workload" if config.workload else f"{where}.workload"
        return name, None if name is None else find_workload(name, origin, key)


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
        name, workload = self._workload(config, origin, where)
        if workload is None:
            raise UsageError(
                f"workload: {where} is a kernel, and needs one for its inputs and its reference: "
                "gemv, mul_mat, decode_attention, or your own FILE.py."
            )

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
                "layout": _default_layout(workload),
                "device": self.device or config.device,
                "gpu": self.gpu and self.gpu.model_copy(update=found(self.gpu, f"{where}.gpu")),
                **found(self, where),
            }
        )
        resolved._refuse_unused_defines(_varied(config, where), where)
        return resolved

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
            used.update(_parameters_of([variant.layout]))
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


class PythonBackend(KernelBackend):
    METRICS = (SECONDS, CPU_SECONDS, PEAK_MEMORY)

    function: Annotated[OneOrMore[Text], Field(min_length=1)]
    """Several are stages, which run in this order."""
    setup: Text | None = None
    synchronize: Text | None = None
    arguments: dict[Identifier, Value] = Field(default_factory=dict)

    @classmethod
    def with_values(cls, raw: dict[str, Any], values: Params) -> dict[str, Any]:
        return cls.with_spare_values_in("arguments", raw, values)

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        name, workload = self._workload(config, origin, where)

        def find(key: str, function: str | None) -> str | None:
            return function and find_function(function, workload, origin, f"{where}.{key}")

        hooks = {key: find(key, getattr(self, key)) for key in ("layout", "setup", "synchronize")}
        stages = tuple(find("function", function) for function in self.function)
        resolved = self.model_copy(update={"workload": name, "function": stages, **hooks})
        if len({stage_name(stage) for stage in resolved.function}) < len(stages):
            raise UsageError(f"{where}.function: stages take their functions' names, which repeat.")
        references = [*stages, resolved.layout, resolved.setup]
        known = _parameters_of(references)
        for key in (key for key in self.arguments if key not in known):
            raise UsageError(
                f"{where}: '{key}' is neither a setting nor a parameter of its functions. "
                f"{suggest(key, [*known, *type(self).model_fields])} {VARY_ONE_BACKEND}"
            )
        for key in (self.arguments.keys() & _varied(config, where)) - {*_read_by(references)}:
            raise UsageError(f"{where}: varying '{key}' has no effect, since no function reads it.")
        return resolved

    def recipe(self, files: ArmFiles, threads: int) -> tuple[Recipe | None, Params]:
        # With `synchronize`, it runs on a device that only the function knows.
        cpus = (device for device in opencl_devices() if device.kind == "cpu")
        recipe = PythonRecipe(
            stages=tuple(map(files.function, self.function)),
            layout=files.optional_function(self.layout),
            setup=files.optional_function(self.setup),
            synchronize=files.optional_function(self.synchronize),
            tuning=tuple(self.arguments.items()),
            tolerance=self.tolerance,
            device=None if self.synchronize else next(cpus, None),
        )
        where: Params = {} if self.synchronize else {"device": "cpu"}
        return recipe, where | {"threads": threads}


def stage_name(reference: str) -> str:
    return reference.rpartition(":")[2]


def _varied(config: Config, where: str) -> set[str]:
    return {*config.vary, *config.backends[where.removeprefix("backends.")].get("vary", {})}


def _default_layout(workload: str) -> str | None:
    problem = Function.read(workload)
    return f"{problem.module}:layout" if "layout" in inspect_module(problem).parameters else None


def _parameters_of(references: Iterable[str | None]) -> list[str]:
    functions = map(Function.read, filter(None, references))
    return [name for each in functions for name in inspect_module(each).parameters[each.name]]


def _read_by(references: Iterable[str | None]) -> Iterator[str]:
    for function in map(Function.read, filter(None, references)):
        contents = inspect_module(function)
        ignored = contents.ignored.get(function.name, ())
        yield from (name for name in contents.parameters[function.name] if name not in ignored)
