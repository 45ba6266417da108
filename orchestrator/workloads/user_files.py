"""Running a user's Python file, so that it imports what lies beside it, as that was when read."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from sysconfig import get_path
from types import CodeType, ModuleType

_edited: dict[str, bytes] = {}
"""By path, the former content of the files that have changed since the sweep began."""


def import_root(path: Path) -> Path:
    """The folder from which its imports are found: its own, or the one that holds its package."""
    folders = (folder for folder in path.parents if not (folder / "__init__.py").is_file())
    return next(folders, path.parent)


@cache
def run_file(path: Path, source: bytes, imports: tuple[tuple[str, bytes], ...]) -> ModuleType:
    _keep_as_read(imports)
    root = import_root(path)
    _add_to_path(root, path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # Under a name of its own, since the file may well be called select.py or copy.py.
    module = ModuleType(f"_workload_{len(sys.modules)}_{path.stem}")
    module.__file__ = str(path)
    module.__package__ = ".".join(path.parent.relative_to(root).parts)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module


def _add_to_path(root: Path, file: Path) -> None:
    """Behind the standard library, and before any other version of the same package.

    But a file that is named after an installed library, such as torch.py, means that library.
    """
    folders = (get_path("stdlib"), get_path("platstdlib"))
    standard = [
        entry for entry in sys.path if entry in folders or Path(entry).name == "lib-dynload"
    ]
    others = [entry for entry in sys.path if entry not in (*standard, str(root))]
    installed = [entry for entry in others if entry.endswith("-packages")]
    hides_a_library = file.parent == root and PathFinder.find_spec(file.stem, installed) is not None
    sys.path[:] = [*standard, *([*others, str(root)] if hides_a_library else [str(root), *others])]


def _keep_as_read(imports: Sequence[tuple[str, bytes]]) -> None:
    for name, content in imports:
        with suppress(OSError):
            if Path(name).read_bytes() != content:
                _edited[name] = content
    if _edited and _AsRead not in sys.meta_path:
        sys.meta_path.insert(0, _AsRead)


class _AsRead(SourceFileLoader):
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin not in _edited:
            return None
        spec.loader = cls(name, spec.origin)
        return spec

    def get_code(self, fullname: str) -> CodeType:
        return compile(_edited[self.path], self.path, "exec")
