"""Finding and reading kernels' sources."""

import re
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.origin import Origin

MOST_SOURCE_BYTES = 4 * 2**20
_INCLUDE = re.compile(r'[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"')
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|\'\\?.\'', re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(if|endif|define)\w*[ \t]*(\w*)", re.MULTILINE)


def _shipped() -> Path:
    return Path(str(files("orchestrator.kernels")))


def read_text(path: Path) -> str:
    if path.stat().st_size > MOST_SOURCE_BYTES:
        raise UsageError(f"{path} is over the limit of 4 MiB.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def read_source(path: Path, including: tuple[Path, ...] = ()) -> str:
    """With its headers written in, so that one text is hashed, kept and compiled."""
    text = read_text(path)
    including = (*including, path.resolve())
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if not (match := _INCLUDE.match(line)):
            continue
        places = (folder / match[1] for folder in (path.parent, _shipped()))
        header = next((place for place in places if place.is_file()), None)
        if header is None:
            continue  # for the compiler to find through -I, to skip, or to report
        body = "" if header.resolve() in including else read_source(header, including)
        lines[index] = f'#line 1 "{header.name}"\n{body}\n#line {index + 2} "{path.name}"'
    return "\n".join(lines)


def find_source(
    name: str, origin: Origin, where: str, read: Callable[[Path], str] = read_source
) -> str:
    path = origin.find(name, also_in=[_shipped()])
    if path is None or not path.is_file():
        near = [f.name for folder in (*origin.directories, _shipped()) for f in folder.glob("*.c*")]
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
