"""A C or CUDA source with the user's headers, read once, and compiled from a copy.

So an edit cannot change a running sweep. Unlike OpenCL's, these headers are not written into the
source: real ones include each other too often for that.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from orchestrator.errors import UsageError
from orchestrator.runners.kernel.sources import read_text

_MOST_BYTES = 64 * 2**20
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)', re.MULTILINE)
_INCLUDE_FOLDER = re.compile(r"(-I|-iquote|--include-path=)(.+)")
_TAKE_THE_NEXT_WORD = ("-I", "-iquote", "-L", "-l")
CPP_SUFFIXES = (".cc", ".cpp", ".cxx", ".C", ".hh", ".hpp")
_SUFFIXES = (".c", ".h", ".cuh", ".S", *CPP_SUFFIXES)


@dataclass(frozen=True)
class SourceTree:
    files: tuple[tuple[Path, str], ...]
    """The source first."""
    flags: tuple[str, ...]
    """Paths in them start from the source's folder."""

    @classmethod
    def read(cls, source: Path, words: Sequence[str]) -> Self:
        flags, source = _joined(words), source.resolve()
        folders = [*filter(None, (_include_folder(flag, source.parent) for flag in flags))]
        named = filter(None, (_source_named(flag, source.parent) for flag in flags))
        texts: dict[Path, str] = {}
        pending, size = [*named, source], 0
        while pending:
            path = pending.pop()
            if (plain := Path(os.path.normpath(path))) in texts:
                continue
            texts[plain] = text = read_text(path)
            if (size := size + len(text)) > _MOST_BYTES:
                raise UsageError(f"{source} and its headers are over the limit of 64 MiB.")
            for bracket, name in _INCLUDE.findall(text):
                places = [*[path.parent] * (bracket == '"'), *folders]
                pending += [place / name for place in places if _is_file(place / name)][:1]
        return cls(tuple(texts.items()), flags)

    @property
    def source(self) -> Path:
        return self.files[0][0]

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.files)

    def other_inputs(self) -> list[Path]:
        """What else the flags have the compiler read: objects, libraries and profiles."""
        folder, found = self.source.parent, []
        libraries = [f"lib{flag[2:]}" for flag in self.flags if flag.startswith("-l")]
        for flag in self.flags:
            if flag.startswith("-L"):
                stems = [folder / flag[2:] / name for name in libraries]
                found += [Path(f"{stem}{suffix}") for stem in stems for suffix in (".a", ".so")]
            elif flag.startswith("-fprofile") and "-use" in flag:
                place = folder / flag.partition("=")[2]
                found += [place, *sorted(place.glob("*.gcda")), place / "default.profdata"]
            elif not _source_named(flag, folder):
                found += [folder / part for part in re.split("[=,@]", flag) if part]
        return [path for path in found if _is_file(path)]

    @contextmanager
    def copied(self, ending: str) -> Iterator["Copy"]:
        """With `ending` after the source's last line."""
        with TemporaryDirectory(prefix="orchestrator-") as root:
            for path, text in self.files:
                Path(f"{root}{path}").parent.mkdir(parents=True, exist_ok=True)
                whole = f"{text}\n\n{ending}" if path == self.source else text
                Path(f"{root}{path}").write_text(whole, encoding="utf-8")
            flags = [_in_copy(flag, self.source.parent, root) for flag in self.flags]
            yield Copy(root, f"{root}{self.source}", flags)


@dataclass(frozen=True)
class Copy:
    root: str
    source: str
    flags: list[str]

    def as_original(self, said: str) -> str:
        return said.replace(self.root, "")


def _joined(words: Sequence[str]) -> tuple[str, ...]:
    flags: list[str] = []
    for word in words:
        flags.append(flags.pop() + word if flags and flags[-1] in _TAKE_THE_NEXT_WORD else word)
    return tuple(flags)


def _is_file(path: Path) -> bool:
    with suppress(OSError, ValueError):  # a flag may be no possible name
        return path.is_file()
    return False


def _include_folder(flag: str, folder: Path) -> Path | None:
    match = _INCLUDE_FOLDER.fullmatch(flag)
    return (folder / match[2]).resolve() if match else None


def _source_named(flag: str, folder: Path) -> Path | None:
    is_source = flag.endswith(_SUFFIXES) and _is_file(folder / flag)
    return (folder / flag).resolve() if is_source else None


def _in_copy(flag: str, folder: Path, root: str) -> str:
    if included := _include_folder(flag, folder):
        Path(f"{root}{included}").mkdir(parents=True, exist_ok=True)
        return _INCLUDE_FOLDER.sub(r"\1", flag) + f"{root}{included}"
    source = _source_named(flag, folder)
    return f"{root}{source}" if source else flag
