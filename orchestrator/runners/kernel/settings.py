"""The settings that the backends of every kernel language have."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from pydantic import Discriminator, Field, StringConstraints, Tag

from orchestrator.errors import UsageError
from orchestrator.runners.kernel.arm_files import ArmFiles
from orchestrator.runners.kernel.cases import workload_cases
from orchestrator.runners.kernel.inspection import inspect_module
from orchestrator.runners.kernel.python_files import find_workload
from orchestrator.runners.kernel.recipes import Recipe
from orchestrator.spec.arms import Arm
from orchestrator.spec.backend import Backend
from orchestrator.spec.cases import Case
from orchestrator.spec.config import Config
from orchestrator.spec.constraints import Expression
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import Number, OneOrMore, Text
from orchestrator.system.resources import allowed_cpus
from orchestrator.vocabulary import Params
from orchestrator.workloads.expressions import names_in
from orchestrator.workloads.functions import Function, WorkloadError
from orchestrator.workloads.work_sizes import evaluate, refuse_ragged_groups

Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]
_Share = Annotated[Number, Field(gt=0, lt=1)]
_Tolerance = Annotated[
    Annotated[_Share, Tag("")] | Annotated[dict[Identifier, _Share], Tag("by name")],
    Discriminator(lambda given: "by name" if isinstance(given, Mapping) else ""),
]
WorkSize = Annotated[OneOrMore[Expression], Field(max_length=3)]


class KernelBackend(Backend):
    """An implementation of a workload."""

    RUNNER = "orchestrator.runners.kernel.runner:KernelRunner"
    HAS_OWN_CASES = True
    IS_RESIDENT = True

    workload: Text | None = None
    layout: Text | None = None
    tolerance: _Tolerance | None = None

    @classmethod
    def cases(cls, config: Config, origin: Origin, arms: Sequence[Arm]) -> Iterable[Case]:
        return workload_cases(config, origin)

    def applies_to(self, case: Params, config: Config) -> bool:
        return (self.workload or config.workload) == case.get("workload", config.workload)

    @property
    def workloads(self) -> Sequence[str]:
        return () if self.workload is None else (self.workload,)

    def recipe(self, files: ArmFiles, threads: int) -> tuple[Recipe | None, Params]:
        """For the worker, or None if there is no device; and facts for the manifest."""
        raise NotImplementedError

    def _needed_workload(self, config: Config, origin: Origin, where: str) -> tuple[str, str]:
        name, workload = self._workload(config, origin, where)
        if name is None or workload is None:
            raise UsageError(
                f"workload: {where} is a kernel, and needs one for its inputs and its reference: "
                "gemv, mul_mat, decode_attention, or your own FILE.py."
            )
        return name, workload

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


def varied_keys(config: Config, where: str) -> set[str]:
    return {*config.vary, *config.backends[where.removeprefix("backends.")].get("vary", {})}


def parameters_of(references: Iterable[str | None]) -> list[str]:
    functions = map(Function.read, filter(None, references))
    return [name for each in functions for name in inspect_module(each).parameters[each.name]]


def preview_sizes(
    stated: Mapping[str, Sequence[str]],
    values: Params,
    config: Config,
    needs_whole_groups: bool = True,
) -> str | None:
    """The work sizes, as far as they are known before any input is made."""
    values = {"threads": config.threads or len(allowed_cpus())} | values
    sizes, words = {}, []
    try:
        for key, expressions in ((key, each) for key, each in stated.items() if each):
            if unknown := sorted({n for each in expressions for n in names_in(each)} - {*values}):
                words.append(f"{key} needs {', '.join(unknown)} from the inputs or the layout")
            else:
                sizes[key] = evaluate(expressions, values, key, int(key.endswith("_size")))
                words.append(f"{key} {' × '.join(map(str, sizes[key]))}")
        if needs_whole_groups and {"global_size", "local_size"} <= sizes.keys():
            refuse_ragged_groups(sizes["global_size"], sizes["local_size"])
    except WorkloadError as error:
        raise UsageError(str(error)) from None
    return ", ".join(words) or None


def default_layout(workload: str) -> str | None:
    problem = Function.read(workload)
    return f"{problem.module}:layout" if "layout" in inspect_module(problem).parameters else None
