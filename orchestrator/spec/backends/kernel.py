"""The settings of `opencl` and `python` backends."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.backends.base import Backend
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import Number, OneOrMore, Text, Value
from orchestrator.vocabulary import Params
from orchestrator.workloads import load_workload

MOST_SOURCE_BYTES = 4 * 2**20
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]


class KernelBackend(Backend):
    """An implementation of the sweep's workload."""

    tolerance: Annotated[Number, Field(gt=0, lt=1)] | None = None


class OpenCLBackend(KernelBackend):
    source: Text
    kernel: Identifier | None = None
    layout: Text | None = None
    defines: dict[Identifier, Value] = Field(default_factory=dict)
    build_options: OneOrMore[Text] = ()
    device: Text | None = None

    @classmethod
    def with_values(cls, raw: dict[str, Any], values: Params) -> dict[str, Any]:
        return cls.with_spare_values_in("defines", raw, values)

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        assert config.workload is not None
        layouts = load_workload(config.workload).layouts
        layout = self.layout or next(iter(layouts))
        if layout not in layouts:
            raise UsageError(
                f"{where}.layout: unknown layout '{layout}'. {suggest(layout, layouts)}"
            )
        resolved = self.model_copy(
            update={
                "source": str(self._find_source(origin, where)),
                "kernel": self.kernel or config.workload,
                "layout": layout,
                "device": self.device or config.device,
            }
        )
        resolved._refuse_unused_defines(where)
        return resolved

    def read_source(self) -> str:
        return Path(self.source).read_text(encoding="utf-8-sig", errors="replace")

    def _find_source(self, origin: Origin, where: str) -> Path:
        shipped = Path(str(files("orchestrator.kernels")))
        path = origin.find(self.source, also_in=[shipped])
        if path is None or not path.is_file():
            near = [
                f.name for folder in (*origin.directories, shipped) for f in folder.glob("*.cl")
            ]
            raise UsageError(
                f"{where}.source: no file '{self.source}' in "
                f"{', '.join(map(str, origin.directories))} or among the shipped kernels. "
                + suggest(self.source, near)
            )
        if path.stat().st_size > MOST_SOURCE_BYTES:
            raise UsageError(f"{where}.source: {path} is over the limit of 4 MiB.")
        return path

    def _refuse_unused_defines(self, where: str) -> None:
        """A misspelt define would compare a kernel with itself."""
        source = self.read_source()
        if "\0" in source:
            raise UsageError(f"{where}.source: {self.source} is not UTF-8 text. Save it as UTF-8.")
        words = set(re.findall(r"\w+", source))
        for name in self.defines:
            if name not in words and "#include" not in source:
                choices = [*sorted(filter(str.isupper, words)), *type(self).model_fields]
                raise UsageError(
                    f"{where}: '{name}' is neither a setting nor a macro that "
                    f"{Path(self.source).name} uses. {suggest(name, choices)}"
                )


class PythonBackend(KernelBackend):
    implementation: Text

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        assert config.workload is not None
        known = load_workload(config.workload).implementations
        if self.implementation not in known:
            raise UsageError(
                f"{where}.implementation: unknown implementation '{self.implementation}'. "
                + suggest(self.implementation, known)
            )
        return self
