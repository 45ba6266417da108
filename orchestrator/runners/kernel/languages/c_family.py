"""The settings that `c` and `cuda` backends share."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StringConstraints

from orchestrator.errors import UsageError, suggest
from orchestrator.runners.kernel.python_files import find_function
from orchestrator.runners.kernel.settings import (
    Identifier,
    KernelBackend,
    default_layout,
    parameters_of,
    varied_keys,
)
from orchestrator.runners.kernel.source_tree import SourceTree
from orchestrator.runners.kernel.sources import find_source, macros_read_by, read_text
from orchestrator.spec.backend import VARY_ONE_BACKEND
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import OneOrMore, Text, Value
from orchestrator.vocabulary import Params


def _has_words(line: str) -> str:
    shlex.split(line)
    return line


Words = Annotated[Text, AfterValidator(_has_words)]
"""Split as a shell would, but never given to one."""


class CFamilyBackend(KernelBackend):
    source: Text
    kernel: Annotated[str, StringConstraints(pattern=r"^[\w:]+(<[\w:, <>-]*>)?$")] | None = None
    defines: dict[Identifier, Value] = Field(default_factory=dict)
    flags: OneOrMore[Words] = ()

    @classmethod
    def with_values(cls, raw: dict[str, Any], values: Params) -> dict[str, Any]:
        return cls.with_spare_values_in("defines", raw, values)

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        name, workload = self._needed_workload(config, origin, where)
        layout = self.layout and find_function(self.layout, workload, origin, f"{where}.layout")
        source = find_source(self.source, origin, f"{where}.source", read_text)
        found = {"workload": name, "source": source, "layout": layout or default_layout(workload)}
        resolved = self.model_copy(update=found)
        for key in sorted(self.defines.keys() & varied_keys(config, where)):
            resolved._refuse_if_unread(key, where)
        return resolved

    def reads(self, name: str) -> bool:
        return name in self._names_read()

    def tree(self) -> SourceTree:
        return SourceTree.read(Path(self.source), [*self._flag_words()])

    def _flag_words(self) -> Iterable[str]:
        return (word for line in self.flags for word in shlex.split(line))

    def _names_read(self) -> set[str]:
        macros = macros_read_by(f"{self.tree().text}\n{self.kernel or ''}")
        return macros.union(parameters_of([self.layout]))

    def _refuse_if_unread(self, key: str, where: str) -> None:
        """A misspelt define would compare a kernel with itself."""
        if key not in (used := self._names_read()):
            choices = [*sorted(filter(str.isupper, used)), *type(self).model_fields]
            raise UsageError(
                f"{where}: varying '{key}' has no effect, since it is no setting, and "
                f"{Path(self.source).name} does not use it or defines it itself. "
                f"{suggest(key, choices)} For a macro of a system header, vary `flags` with "
                f"-D{key}=VALUE. {VARY_ONE_BACKEND}"
            )
