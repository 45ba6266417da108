"""Finding and reading kernels' sources."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.errors import UsageError, suggest

if TYPE_CHECKING:  # the workers do without pydantic
    from orchestrator.spec.origin import Origin

MOST_SOURCE_BYTES = 4 * 2**20
_MOST_INCLUSIONS, _DEEPEST_INCLUSION = 1000, 200
_INCLUDE = re.compile(r'[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"')
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\'\\?.\'', re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(if|endif|define)\w*[ \t]*(\w*)", re.MULTILINE)


def shipped_kernels() -> Path:
    from importlib.resources import files  # slow, and the workers do without it

    return Path(str(files("orchestrator.kernels")))


def read_text(path: Path) -> str:
    if path.stat().st_size > MOST_SOURCE_BYTES:
        raise UsageError(f"{path} is over the limit of 4 MiB.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_source(path: Path) -> str:
    """With its headers written in, so that one text is hashed, kept and compiled."""
    return _with_headers(path, (), count())


def _with_headers(path: Path, including: tuple[Path, ...], inclusions: Iterator[int]) -> str:
    # Headers that include each other twice over double the text at every level.
    if next(inclusions) > _MOST_INCLUSIONS or len(including) > _DEEPEST_INCLUSION:
        raise UsageError(
            f"{including[0]} is over the limit of {_MOST_INCLUSIONS:,} inclusions, nested "
            f"{_DEEPEST_INCLUSION} deep. Give a large library with -I in build_options."
        )
    text = read_text(path)
    including = (*including, path.resolve())
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if not (match := _INCLUDE.match(line)):
            continue
        places = (folder / match[1] for folder in (path.parent, shipped_kernels()))
        header = next((place for place in places if place.is_file()), None)
        if header is None:
            continue  # for the compiler to find through -I, to skip, or to report
        is_circular = header.resolve() in including
        body = "" if is_circular else _with_headers(header, including, inclusions)
        lines[index] = f'#line 1 "{header.name}"\n{body}\n#line {index + 2} "{path.name}"'
    return "\n".join(lines)


def find_source(
    name: str, origin: "Origin", where: str, read: Callable[[Path], str] = read_source
) -> str:
    path = origin.find(name, also_in=[shipped_kernels()])
    if path is None or not path.is_file():
        folders = (*origin.directories, shipped_kernels())
        near = [file.name for folder in folders for file in folder.glob("*.c*")]
        raise UsageError(
            f"{where}: no file '{name}' in {', '.join(map(str, origin.directories))} or among "
            f"the shipped kernels. {suggest(name, near)}"
        )
    try:
        read(path)
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None
    return str(path)


def code_of(source: str) -> str:
    return _COMMENT_OR_STRING.sub(" ", source)


def macros_read_by(source: str) -> set[str]:
    """The words that a `-D` could change: not those that it defines itself, whatever is given."""
    code, depth, overruled = code_of(source), 0, set()
    for directive, name in _DIRECTIVE.findall(code):
        depth += {"if": 1, "endif": -1}.get(directive, 0)
        if directive == "define" and depth == 0:
            overruled.add(name)
    return set(re.findall(r"\w+", code)) - overruled
