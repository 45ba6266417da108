"""The files that an arm is made of. Each is read once: an edit must not change a running sweep."""

import hashlib
from dataclasses import replace
from pathlib import Path

from orchestrator.runners.kernel.inspection import imported_beside, inspect_module
from orchestrator.runners.kernel.source_tree import SourceTree
from orchestrator.runners.kernel.sources import read_source
from orchestrator.vocabulary import Params
from orchestrator.workloads.functions import Function


class ArmFiles:
    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self._kernel: str | None = None
        self._beside: dict[Path, str] = {}
        self._below: dict[Path, str] = {}

    @property
    def hashes(self) -> Params:
        """Stored runs hold these, so what goes into each must stay as it is."""
        beside, below = (
            "\0".join(text for _, text in sorted(texts.items()))
            for texts in (self._beside, self._below)
        )
        texts = {"source_sha256": self._kernel, "python_sha256": beside, "package_sha256": below}
        return {k: hashlib.sha256(text.encode()).hexdigest() for k, text in texts.items() if text}

    def kernel(self, path: Path) -> str:
        self._kernel = self.texts[path.name] = read_source(path)
        return self._kernel

    def tree(self, tree: SourceTree) -> SourceTree:
        self._kernel = tree.text
        self.texts |= {str(path): text for path, text in tree.files}
        return tree

    def function(self, reference: str) -> Function:
        function = Function.read(reference)
        if function.source is None:
            return function
        file = Path(function.module)
        imported = [Path(path) for path in inspect_module(function).imported_files]
        for path in {file, *imported, *imported_beside(file)}:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            is_beside = path.parent == file.parent
            (self._beside if is_beside else self._below)[path] = text
            self.texts[path.name if is_beside else str(path)] = text
        return replace(function, imports=tuple((str(path), path.read_bytes()) for path in imported))

    def optional_function(self, reference: str | None) -> Function | None:
        return None if reference is None else self.function(reference)
