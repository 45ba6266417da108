"""Building a C or C++ source into a shared library, with the user's compiler."""

import ctypes
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

from orchestrator.runners.kernel.source_tree import CPP_SUFFIXES, Copy, SourceTree
from orchestrator.runners.kernel.worker.build_cache import cached, compile_error, stamps_of
from orchestrator.runners.kernel.worker.c_declarations import aliases_in, definitions_in
from orchestrator.runners.kernel.worker.prepared import ArmError
from orchestrator.workloads.interface import UnsupportedError

# Hidden, a function is inlined as in a program, and nothing of its name can take its place.
_FIRST_FLAGS = ("-O2", "-fPIC", "-fvisibility=hidden")
_LINKING = ("-shared", "-lm", *["-Wl,-Bsymbolic"] * (sys.platform == "linux"))
_CALLS = "orchestrator_calls.h"
_ENDING = f'#if __INCLUDE_LEVEL__ == 0\n#include "{_CALLS}"\n#endif\n'
_LINE_MARK = re.compile(r'^# \d+ "(.*)".*$', re.MULTILINE)
_PROGRAM_RUN = re.compile(r'^ "?(/[^\s"]+)', re.MULTILINE)


class Unit:
    """A source as the preprocessor leaves it, with these defines."""

    def __init__(self, compiler: Sequence[str], tree: SourceTree, defines: Sequence[str]) -> None:
        self._compiler, self._tree, self._defines = compiler, tree, defines
        self._libraries: dict[str, ctypes.CDLL] = {}
        with tree.copied(_ENDING) as copy:
            # -v gives the compiler's version, and what -march=native means on this machine.
            done = self._run(copy, "", ["-E", "-w", "-v"])
            if done.returncode:
                raise compile_error(copy.as_original(self._run(copy, "", ["-E", "-w"]).stderr))
            code, settings = copy.as_original(done.stdout), copy.as_original(done.stderr)
        programs = map(Path, [compiler[0], *_PROGRAM_RUN.findall(settings)])
        stamps = stamps_of([*programs, *tree.other_inputs()])
        self._ingredients = compiler, tree.flags, defines, code, settings, stamps
        code = code.partition(f'/{_CALLS}"')[0]  # the flags may name more sources
        _, *pieces = _LINE_MARK.split(code)
        names = {path.name for path, _ in tree.files}
        own = (t for at, t in zip(pieces[::2], pieces[1::2], strict=True) if _name(at) in names)
        self.functions = definitions_in("".join(own))
        self.aliases = aliases_in(code)

    def library(self, calls: str) -> ctypes.CDLL:
        """`calls` is compiled after the source, and sees all that it defines."""
        if calls not in self._libraries:
            search_path = os.environ.get("LIBRARY_PATH")
            ingredients = self._ingredients, _FIRST_FLAGS, _LINKING, search_path, calls
            self._libraries[calls] = _load(cached(ingredients, lambda: self._build(calls)))
        return self._libraries[calls]

    def _build(self, calls: str) -> bytes:
        source, flags = self._tree.source, self._tree.flags
        linking = [
            *_LINKING,
            *(f"-Wl,-rpath,{source.parent / f[2:]}" for f in flags if f[:2] == "-L"),
        ]
        if source.suffix in CPP_SUFFIXES and "++" not in " ".join(self._compiler):
            linking.append("-lstdc++")  # so that `compiler: [gcc, clang]` suits both languages
        with self._tree.copied(_ENDING) as copy:
            library = Path(copy.root, "kernel.so")
            done = self._run(copy, calls, [*linking, "-o", str(library)])
            said = copy.as_original(done.stderr + done.stdout)
            if done.returncode or not library.exists():
                raise compile_error(said)
            print(said, end="", file=sys.stderr)  # warnings and reports, for the log
            return library.read_bytes()

    def _run(self, copy: Copy, calls: str, last: list[str]) -> subprocess.CompletedProcess[str]:
        Path(copy.source).with_name(_CALLS).write_text(calls)
        folder = self._tree.source.parent
        # For a header that a macro names, which the copy lacks.
        others = [folder, *(flag[2:] for flag in self._tree.flags if flag[:2] == "-I")]
        argv = [*self._compiler, *_FIRST_FLAGS, *self._defines, copy.source, *copy.flags, *last]
        try:
            return subprocess.run(
                [*argv, *(f"-idirafter{each}" for each in others)],
                cwd=folder,
                env=os.environ | {"LC_ALL": "C", "TMPDIR": copy.root},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
            )
        except (FileNotFoundError, PermissionError) as error:
            cause = f"the compiler cannot be started: {error.filename}: {error.strerror}"
            raise UnsupportedError(f"{cause}. Install it, or set `compiler`") from None


unit_of = cache(Unit)


def _name(marked: str) -> str:
    """A line mark spells a path as a C string, in which clang escapes what is not ASCII."""
    raw = marked.rpartition("/")[2].encode().decode("unicode_escape").encode("latin-1")
    return raw.decode(errors="replace")


def _load(library: bytes) -> ctypes.CDLL:
    with NamedTemporaryFile(prefix="orchestrator-", suffix=".so") as file:
        file.write(library)
        file.flush()
        try:
            return ctypes.CDLL(file.name)
        except OSError as error:
            said = str(error).removeprefix(f"{file.name}: ")
            cure = ". Name the library or source that has it in `flags`" * ("symbol" in said)
            raise ArmError("load_error", f"the kernel does not load: {said}{cure}") from None
