"""The files that an arm is made of. Each is read once: an edit must not change a running sweep."""

import hashlib
import sys
from pathlib import Path

from orchestrator.runners.kernel.sources import read_source
from orchestrator.vocabulary import Params
from orchestrator.workloads.functions import Function


class ArmFiles:
    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self._kernel: str | None = None
        self._python: dict[Path, str] = {}

    @property
    def hashes(self) -> Params:
        python = "\0".join(text for _, text in sorted(self._python.items()))
        texts = {"source_sha256": self._kernel, "python_sha256": python}
        return {k: hashlib.sha256(text.encode()).hexdigest() for k, text in texts.items() if text}

    def kernel(self, path: Path) -> str:
        self._kernel = self.texts[path.name] = read_source(path)
        return self._kernel

    def function(self, reference: str) -> Function:
        function = Function.read(reference)
        if function.source is not None:
            function.load_module()
            for path in _imported_beside(Path(function.module)):
                text = path.read_text(encoding="utf-8-sig", errors="replace")
                self._python[path] = self.texts[path.name] = text
        return function

    def optional_function(self, reference: str | None) -> Function | None:
        return None if reference is None else self.function(reference)


def _imported_beside(path: Path) -> set[Path]:
    """The file, and the modules that it has imported from its own folder."""
    beside = (file for file in path.parent.glob("*.py") if file.stem in sys.modules)
    return {path} | {
        file for file in beside if getattr(sys.modules[file.stem], "__file__", None) == str(file)
    }
