"""The settings of `c` backends."""

import hashlib
import os
import shlex
import shutil
from collections.abc import Iterable
from functools import cache
from typing import Self

from orchestrator.errors import UsageError
from orchestrator.runners.files import digest_of
from orchestrator.runners.kernel.arm_files import ArmFiles
from orchestrator.runners.kernel.devices import cpu_device
from orchestrator.runners.kernel.languages.c_family import CFamilyBackend, Words
from orchestrator.runners.kernel.recipes import CRecipe, Recipe
from orchestrator.runners.kernel.source_tree import CPP_SUFFIXES
from orchestrator.spec.config import Config
from orchestrator.spec.metrics import CPU_SECONDS, SECONDS
from orchestrator.spec.origin import Origin
from orchestrator.system.resources import CPU
from orchestrator.system.sources import output_of
from orchestrator.vocabulary import Params


class CBackend(CFamilyBackend):
    METRICS = (SECONDS, CPU_SECONDS)

    compiler: Words | None = None

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        variable, usual = ("CXX", "c++") if self.source.endswith(CPP_SUFFIXES) else ("CC", "cc")
        words = shlex.split(self.compiler or os.environ.get(variable) or usual)
        if not words:
            raise UsageError(f"{where}.compiler: it is empty. Name one, such as gcc or clang++.")
        if "/" in words[0]:
            words[0] = str(origin.find(words[0]) or origin.launch_dir / words[0])
        named = self.model_copy(update={"compiler": shlex.join(words)})
        return CFamilyBackend.resolve(named, config, origin, where)

    def resources(self) -> frozenset[str]:
        return frozenset([CPU])

    def missing_programs(self) -> Iterable[str]:
        program = self._compiler_words()[0][0]
        return () if shutil.which(program) else [program]

    def recipe(self, files: ArmFiles, threads: int) -> tuple[Recipe | None, Params]:
        (program, *rest), _ = self._compiler_words()
        compiler, tree = (shutil.which(program) or program, *rest), files.tree(self.tree())
        facts: Params = {"device": "cpu", "threads": threads}
        if version := _version_of(compiler):
            facts["compiler"] = version
            facts["compiler_version_sha256"] = hashlib.sha256(version.encode()).hexdigest()
        if linked := tree.other_inputs():
            facts["linked_files_sha256"] = digest_of(linked)
        recipe = CRecipe(
            layout=files.optional_function(self.layout),
            tuning=tuple(self.defines.items()),
            tolerance=self.tolerance,
            device=cpu_device(),
            tree=tree,
            kernel=self.kernel,
            compiler=compiler,
        )
        return recipe, facts

    def _flag_words(self) -> Iterable[str]:
        return [*self._compiler_words()[1], *super()._flag_words()]

    def _compiler_words(self) -> tuple[list[str], list[str]]:
        """The command, as in `zig cc`, and the flags that follow it."""
        words = shlex.split(str(self.compiler))
        flags = (index for index, word in enumerate(words) if index and word.startswith("-"))
        first = next(flags, len(words))
        return words[:first], words[first:]


@cache
def _version_of(compiler: tuple[str, ...]) -> str:
    return (output_of(*compiler, "--version") or "").strip().partition("\n")[0]
