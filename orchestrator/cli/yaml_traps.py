"""Words that YAML would change on their way to a command, such as 3.10, 0755 and `on`."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from hydra._internal.hydra import Hydra

from orchestrator.cli.config_files import files_of
from orchestrator.errors import UsageError
from orchestrator.spec.origin import Origin
from orchestrator.vocabulary import Scalar, spell

_TEXTS = {"argv", "prepare", "cleanup", "env", "wrapper", "extra_args"}
_VALUES = {"grid", "vary", "variables"}
_ENTRIES = {"backends", "models", "shapes"}


def check_own_files(hydra: Hydra, overrides: list[str], origin: Origin) -> None:
    """Those of the user's files that Hydra has read since the last check."""
    read = files_of(hydra).read
    stems = dict.fromkeys(name.removesuffix(".yaml") for name in read)
    read.clear()
    if origin.config_dir is None:
        return
    paths = [path for stem in stems if (path := origin.config_dir / f"{stem}.yaml").is_file()]
    texts = [*overrides, *(path.read_text(encoding="utf-8") for path in paths)]
    placeholders = set(re.findall(r"\{(\w+)\}", " ".join(texts)))
    for path in paths:
        _refuse_changed_words(path, placeholders)


def _refuse_changed_words(path: Path, placeholders: set[str]) -> None:
    for node, keys in _scalars(yaml.compose(path.read_bytes(), yaml.SafeLoader), ()):
        if not (keys and node.tag.endswith((":int", ":float", ":bool"))):
            continue
        read = yaml.safe_load(node.value)
        if isinstance(read, Scalar) and spell(read) != node.value:
            # As a value, 1.0e-3 is meant as YAML reads it, and so is `on` unless a command gets it.
            is_meant = (
                keys[-1] not in placeholders
                if isinstance(read, bool)
                else "e" in node.value.lower()
            )
            is_value = bool(_VALUES & set(keys)) or keys[-1] in placeholders
            is_rev = keys[-1] == "rev" and not isinstance(read, bool)  # such as 1234e56
            if _TEXTS & set(keys) or is_rev or keys[-1] in _ENTRIES or (is_value and not is_meant):
                raise UsageError(
                    f"{path}, line {node.start_mark.line + 1}: YAML reads {node.value} in "
                    f"`{'.'.join(keys)}` as {spell(read)}. Write that, or put it in quotes: "
                    f'"{node.value}".'
                )


def _scalars(
    node: yaml.Node | None, keys: tuple[str, ...]
) -> Iterator[tuple[yaml.ScalarNode, tuple[str, ...]]]:
    """Keys and values, each with the keys above it."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _scalars(key, keys)
            yield from _scalars(value, (*keys, str(key.value)))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _scalars(item, keys)
    elif isinstance(node, yaml.ScalarNode):
        yield node, keys
