"""Words that YAML would change on their way to a command, such as 3.10, 0755 and `on`."""

from collections.abc import Iterator
from pathlib import Path

import yaml
from hydra._internal.hydra import Hydra
from hydra.types import RunMode

from orchestrator.errors import UsageError
from orchestrator.spec.origin import Origin
from orchestrator.vocabulary import Scalar, spell

_TEXTS = ("argv", "prepare", "cleanup", "env", "wrapper", "extra_args")
_VALUES = ("grid", "vary", "variables")


def check_own_files(hydra: Hydra, name: str, overrides: list[str], origin: Origin) -> None:
    """Those of the user's files that went into this config."""
    if origin.config_dir is not None:
        for used in hydra.config_loader.compute_defaults_list(
            name, overrides, RunMode.RUN
        ).defaults:
            path = origin.config_dir / f"{str(used.config_path).removesuffix('.yaml')}.yaml"
            if path.is_file():
                _refuse_changed_words(path)


def _refuse_changed_words(path: Path) -> None:
    for node, key in _plain_scalars(yaml.compose(path.read_bytes(), yaml.SafeLoader), ""):
        read = (
            yaml.safe_load(node.value) if node.tag.endswith((":int", ":float", ":bool")) else None
        )
        # Among values, `on` for true and 1.0e-3 for 0.001 are meant as YAML reads them.
        is_meant = key in _VALUES and (isinstance(read, bool) or "e" in node.value.lower())
        if isinstance(read, Scalar) and spell(read) != node.value and not is_meant:
            raise UsageError(
                f"{path}, line {node.start_mark.line + 1}: YAML reads {node.value} in `{key}` as "
                f'{spell(read)}. Write that, or put it in quotes: "{node.value}".'
            )


def _plain_scalars(node: yaml.Node | None, under: str) -> Iterator[tuple[yaml.ScalarNode, str]]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _plain_scalars(value, key.value if key.value in _TEXTS + _VALUES else under)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _plain_scalars(item, under)
    elif isinstance(node, yaml.ScalarNode) and under:
        yield node, under
