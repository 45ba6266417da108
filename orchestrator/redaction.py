"""Keeping secrets out of what is stored. Each becomes `<secret:NAME>`, which resume fills in."""

import mmap
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from orchestrator.errors import UsageError

T = TypeVar("T")

_SECRET_WORD = (
    r"(?:token|secret|password|passwd|credentials?|(?:api|access|private|secret)[_-]?key)"
)
_SECRET_NAME = re.compile(rf"(?:^|[_-]|pg){_SECRET_WORD}$|^-hft$", re.IGNORECASE)
_IN_TEXT = re.compile(
    rf"""(?:^|[\s'"?&.{{,])(?:[\w-]*[_-]|pg)?{_SECRET_WORD}(?:=|: )["']?([^\s'"&,}}]+)"""
    rf"""|(?:^|\s)(?:--[\w-]*{_SECRET_WORD}\s+|-hft\s+|(?:-u|--user)\s+\w+:)["']?([^\s'"]+)"""
    r"""|://[^/\s:@]*:([^/\s]+)@|\bBearer\s+([^\s'"]+)|\b(hf_[A-Za-z0-9]{30,})""",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]*)=(?!\d+\b)[^\s'"$<,}][^\s'",}]*""")
_MARKER = re.compile(r"<secret:(\w+)>")
# Shorter values would be found inside innocent words, so they go only where they are named.
_SHORTEST_SOUGHT = 6


class Redactor:
    def __init__(self, *configs: object) -> None:
        """Learns the secrets in the environment and in these trees of plain values."""
        self._names: dict[str, str] = {}
        unnamed = []
        for name, value in (pair for tree in (dict(os.environ), *configs) for pair in _find(tree)):
            if len(value) >= _SHORTEST_SOUGHT and "$" not in value[:1] and not _MARKER.match(value):
                if name is None:
                    unnamed.append(value)
                else:
                    self._names.setdefault(value, name)
        numbered = (value for value in dict.fromkeys(unnamed) if value not in self._names)
        self._names |= {v: f"ORCHESTRATOR_SECRET_{n}" for n, v in enumerate(numbered, start=1)}
        self.secrets = sorted(self._names, key=len, reverse=True)
        self._pattern = "|".join(map(re.escape, self.secrets)) or "(?!)"

    def text(self, text: str) -> str:
        text = re.sub(self._pattern, lambda found: f"<secret:{self._names[found[0]]}>", text)
        return _ASSIGNMENT.sub(
            lambda m: f"{m[1]}=<secret:{m[1]}>" if _SECRET_NAME.search(m[1]) else m[0], text
        )

    def tree(self, tree: T) -> T:
        def redact(path: tuple[str, ...], text: str) -> str:
            if text and path[-2:-1] == ("env",) and _SECRET_NAME.search(path[-1]):
                return f"<secret:{self._names.get(text, path[-1])}>"
            return self.text(text)

        return _map_texts(tree, redact)

    def files_under(self, directory: Path) -> None:
        """Overwrites secrets that programs printed with as many stars."""
        paths = directory.rglob("*") if self._names else ()
        for path in (path for path in paths if path.is_file() and path.stat().st_size):
            with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
                for start, end in [m.span() for m in re.finditer(self._pattern.encode(), content)]:
                    content[start:end] = b"*" * (end - start)


def restore(tree: T) -> T:
    """Secrets come back from the environment variables that their markers name."""

    def value_of(marker: re.Match[str]) -> str:
        if marker[1] not in os.environ:
            raise UsageError(
                f"the config holds a secret, which was not stored. Set {marker[1]} to it, and try "
                "again; config.yaml shows where it goes."
            )
        return os.environ[marker[1]]

    return _map_texts(tree, lambda _, text: _MARKER.sub(value_of, text))


def _find(tree: object) -> Iterator[tuple[str | None, str]]:
    if isinstance(tree, Mapping):
        for key, value in tree.items():
            if isinstance(value, str | int) and _SECRET_NAME.search(str(key)):
                yield re.sub(r"\W", "_", str(key)), str(value)
            yield from _find(value)
    elif isinstance(tree, list | tuple):
        for before, item in zip(("", *tree), tree, strict=False):
            if str(before).startswith("-") and _SECRET_NAME.search(str(before)):
                yield None, str(item)
            elif before in ("-u", "--user"):
                yield None, str(item).partition(":")[2]
            yield from _find(item)
    elif isinstance(tree, str):
        yield from ((None, "".join(groups)) for groups in _IN_TEXT.findall(tree))


def _map_texts(
    tree: T, change: Callable[[tuple[str, ...], str], str], path: tuple[str, ...] = ()
) -> T:
    changed: Any = tree
    if isinstance(tree, Mapping):
        changed = {key: _map_texts(value, change, (*path, str(key))) for key, value in tree.items()}
    elif isinstance(tree, list | tuple):
        changed = [_map_texts(item, change, path) for item in tree]
    elif isinstance(tree, str):
        changed = change(path, tree)
    return cast(T, changed)
