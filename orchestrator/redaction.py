"""Keeping secrets out of what is stored. Each becomes `<secret:NAME>`, which resume fills in."""

import mmap
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, TypeVar, cast

from orchestrator.errors import UsageError
from orchestrator.secret_spellings import (
    MARKER,
    SECRET_NAME,
    could_be_a_password,
    encodings,
    find_secrets,
)

T = TypeVar("T")

_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]*)=(?!\d+\b)[^\s'"$<,}][^\s'",}]*""")
_REFERENCE = re.compile(r"""["']?\$(?:[{(_]|[A-Z\d_]+\b|[A-Za-z_]+\d?\b)|\{\w+\}?$""")
_QUOTED_OUTPUT = (("cause",), ("excerpt",))
_SHORTEST_PIECE = 4
# Shorter values would be found inside innocent words, so they go only where they are named.
_SHORTEST_SOUGHT = 6


class Redactor:
    def __init__(self, *configs: object) -> None:
        """Learns the secrets in the environment and in these trees of plain values."""
        self._names: dict[str, str] = {}
        unnamed = []
        for name, value in [*_secrets_of(tuple(os.environ.items())), *find_secrets(configs)]:
            if not value or value in self._names or _REFERENCE.match(value) or MARKER.search(value):
                continue
            if name is not None and name not in self._names.values():
                self._names[value] = name
            elif name is not None or len(value) >= _SHORTEST_SOUGHT:
                unnamed.append(value)  # one variable could not give two values back
        names = (f"ORCHESTRATOR_SECRET_{number}" for number in count(1))
        for value in (value for value in unnamed if value not in self._names):
            self._names[value] = next(name for name in names if name not in self._names.values())
        known = _worth_seeking(self._names)
        self._pattern = _any_of(known)
        self.secrets = _worth_seeking({*known, *(form for s in known for form in encodings(s))})
        """In every form in which they may be printed."""

    def text(self, text: str) -> str:
        text = re.sub(f"{MARKER.pattern}|{self._pattern}", self._marker_for, text)
        return _ASSIGNMENT.sub(
            lambda m: f"{m[1]}=<secret:{m[1]}>" if SECRET_NAME.search(m[1]) else m[0], text
        )

    def output(self, text: str) -> str:
        """A program's words, cut short: part of a secret may open or end a line or a quotation."""
        text = re.sub(_any_of(self.secrets), "***", self.text(text))
        for secret in self.secrets:
            for length in range(len(secret) - 1, _SHORTEST_PIECE - 1, -1):
                start, end = secret[:length], secret[-length:]
                if end in text:
                    text = re.sub(f"""(?m)(?:^|(?<=['"])){re.escape(end)}""", "***", text)
                if start in text:
                    text = re.sub(f"(?m){re.escape(start)}$", "***", text)
        return text

    def is_surely_secret(self, key: str, value: str) -> bool:
        """Stricter than what gets a marker: a plain word may be a password and a setting too."""
        own = (secret for _, secret in find_secrets({key: value}) if not _REFERENCE.match(secret))
        return any(map(could_be_a_password, [*own, *re.findall(self._pattern, value)]))

    def _marker_for(self, found: re.Match[str]) -> str:
        return found[0] if found[1] else f"<secret:{self._names[found[0]]}>"

    def tree(self, tree: T) -> T:
        def redact(path: tuple[str, ...], text: str) -> str:
            is_variable = path[-2:-1] == ("env",) and SECRET_NAME.search(path[-1])
            if text and is_variable and not MARKER.fullmatch(text):
                return f"<secret:{self._names.get(text, path[-1])}>"
            return self.output(text) if path in _QUOTED_OUTPUT else self.text(text)

        return _map_texts(tree, redact)

    def files_under(self, directory: Path) -> None:
        """Overwrites secrets that programs printed with as many stars."""
        pattern = os.fsencode(_any_of(self.secrets))
        paths = directory.rglob("*") if self.secrets else ()
        for path in (path for path in paths if path.is_file() and path.stat().st_size):
            with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
                for start, end in [found.span() for found in re.finditer(pattern, content)]:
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

    return _map_texts(tree, lambda _, text: MARKER.sub(value_of, text))


@lru_cache(maxsize=1)
def _secrets_of(environment: tuple[tuple[str, str], ...]) -> list[tuple[str | None, str]]:
    """Kept, since a folder of logs asks for each file."""
    return list(find_secrets(dict(environment)))


def _worth_seeking(values: Iterable[str]) -> list[str]:
    """The longest first, since one may hold another."""
    return sorted((v for v in values if len(v) >= _SHORTEST_SOUGHT), key=lambda v: (-len(v), v))


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, texts)) or "(?!)"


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
