"""The settings of `python` backends."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Self

from pydantic import Field

from orchestrator.errors import UsageError, suggest
from orchestrator.runners.kernel.arm_files import ArmFiles
from orchestrator.runners.kernel.devices import cpu_device
from orchestrator.runners.kernel.inspection import inspect_module
from orchestrator.runners.kernel.python_files import find_function
from orchestrator.runners.kernel.recipes import PythonRecipe, Recipe
from orchestrator.runners.kernel.settings import (
    Identifier,
    KernelBackend,
    parameters_of,
    varied_keys,
)
from orchestrator.spec.backend import VARY_ONE_BACKEND
from orchestrator.spec.config import Config
from orchestrator.spec.metrics import CPU_SECONDS, PEAK_MEMORY, SECONDS
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import OneOrMore, Text, Value
from orchestrator.vocabulary import Params
from orchestrator.workloads.functions import Function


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
        known = parameters_of(references)
        for key in (key for key in self.arguments if key not in known):
            raise UsageError(
                f"{where}: '{key}' is neither a setting nor a parameter of its functions. "
                f"{suggest(key, [*known, *type(self).model_fields])} {VARY_ONE_BACKEND}"
            )
        for key in (self.arguments.keys() & varied_keys(config, where)) - {*_read_by(references)}:
            raise UsageError(f"{where}: varying '{key}' has no effect, since no function reads it.")
        return resolved

    def reads(self, name: str) -> bool:
        return name in self.arguments

    def recipe(self, files: ArmFiles, threads: int) -> tuple[Recipe | None, Params]:
        recipe = PythonRecipe(
            stages=tuple(map(files.function, self.function)),
            layout=files.optional_function(self.layout),
            setup=files.optional_function(self.setup),
            synchronize=files.optional_function(self.synchronize),
            tuning=tuple(self.arguments.items()),
            tolerance=self.tolerance,
            # With `synchronize`, it runs on a device that only the function knows.
            device=None if self.synchronize else cpu_device(),
        )
        where: Params = {} if self.synchronize else {"device": "cpu"}
        return recipe, where | {"threads": threads}


def stage_name(reference: str) -> str:
    return reference.rpartition(":")[2]


def _read_by(references: Iterable[str | None]) -> Iterator[str]:
    for function in map(Function.read, filter(None, references)):
        contents = inspect_module(function)
        ignored = contents.ignored.get(function.name, ())
        yield from (name for name in contents.parameters[function.name] if name not in ignored)
