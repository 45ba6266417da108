"""A first sweep of a runner kind, from the template beside its settings, and the schema."""

import json
import re
from collections.abc import Callable
from importlib import import_module
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.spec.kinds import all_kinds, find_kind
from orchestrator.spec.schema import sweep_schema

SCHEMA_FILE = "sweep.schema.json"
_HEADER = f"# @package _global_\n# yaml-language-server: $schema=../{SCHEMA_FILE}\n"
_NEXT_FILE = re.compile(r"^--- (\w[\w.-]*) ---\n", re.MULTILINE)


def schema_text(warn: Callable[[str], None]) -> str:
    """For the kinds that are installed."""
    kinds = {}
    for name in sorted(all_kinds()):
        try:
            kinds[name] = find_kind(name, "left out of the schema")
        except UsageError as error:
            warn(f"warning: {error}")
    return json.dumps(sweep_schema(kinds), indent=1) + "\n"


def init(kind: str, folder: Path, warn: Callable[[str], None]) -> list[Path]:
    """Returns the files that it wrote. If one is there with other content, it writes none."""
    sweep, *rest = _NEXT_FILE.split(_template_of(kind).read_text(encoding="utf-8"))
    texts = {folder / "sweep" / f"{kind}.yaml": _HEADER + sweep}
    texts |= {folder / name: text for name, text in zip(rest[::2], rest[1::2], strict=True)}
    for path in filter(_is_there, list(texts)):
        if not path.is_file() or path.read_bytes() != texts.pop(path).encode():
            raise UsageError(f"{path} exists, and is never overwritten. Give another folder.")
    if not _is_there(folder / SCHEMA_FILE):
        texts[folder / SCHEMA_FILE] = schema_text(warn)
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    return list(texts)


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _template_of(kind: str) -> Traversable:
    package = import_module(find_kind(kind, "KIND").__module__).__package__
    template = files(package).joinpath(f"{kind}.template") if package else None
    if template is None or not template.is_file():
        raise UsageError(f"the runner {kind} comes without a template, {kind}.template.")
    return template
