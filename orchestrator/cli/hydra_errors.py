"""Hydra's and OmegaConf's errors, as messages that name the key and the nearest valid choice."""

import re
import shlex
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hydra._internal.hydra import Hydra
from hydra.errors import MissingConfigException
from hydra.types import RunMode
from omegaconf import OmegaConf

from orchestrator.errors import suggest

_GROUPS = ("sweep", "backends", "models", "shapes", "plan")
_ALSO = {"sweep": " Your own DIR/sweep/NAME.yaml needs -cd DIR."} | dict.fromkeys(
    ("backends", "models", "shapes"), " Those are files; only=[NAME] picks among a sweep's entries."
)


def words_for(sweep_file: Path) -> str:
    return shlex.join(["-cd", str(sweep_file.parent.parent), f"+sweep={sweep_file.stem}"])


def _own_sweeps(name: str) -> Iterator[Path]:
    folders = [Path("sweep"), *sorted(Path().glob("*/sweep"))]
    return (file for folder in folders if (file := folder / f"{name}.yaml").is_file())


def explain(error: Exception, hydra: Hydra, flags: Namespace, config_dir: Path | None) -> str:
    text = str(error).strip().replace("sweep@_global_", "sweep")
    if isinstance(error, UnicodeDecodeError):
        files = config_dir.glob("*/*.yaml") if config_dir else ()
        path = next((p for p in files if p.read_bytes().startswith(error.object)), "a config file")
        return f"{path} is not UTF-8 text. Save it as UTF-8."
    if missing := re.match(r"Interpolation key '(\w+)' not found", text):
        name = missing[1]
        return (
            f"${{{name}}} names a config key in Hydra, and there is none of that name. For "
            f"an environment variable write ${{oc.env:{name}}}, or in a shell command ${name}."
        )
    if isinstance(error, MissingConfigException) and "/" in str(error.missing_cfg_file):
        return _explain_missing_file(str(error.missing_cfg_file), hydra, config_dir)
    if unknown := re.match(r"Could not override '(.+?)'\.", text):
        return _explain_unknown_key(unknown[1], hydra, flags.config_name, flags.overrides)
    if "hydra.cc/docs" in text and "grammar" in text:
        return (
            f"cannot read an override: {text.splitlines()[0]}. Quote brackets, braces and spaces "
            "for the shell, and a value that holds = , or * once more: 'only=[\"n=4096\"]'."
        )
    cause = f"\n{error.__cause__}" if error.__cause__ and str(error.__cause__) not in text else ""
    noise = ("reference_type=", "object_type=")
    lines = (line for line in f"{text}{cause}".splitlines() if not line.strip().startswith(noise))
    return "\n".join(lines).strip()


def _explain_missing_file(file: str, hydra: Hydra, config_dir: Path | None) -> str:
    group, _, name = file.removesuffix(".yaml").rpartition("/")
    if config_dir and (config_dir / group / f"{name}.yml").exists():
        return f"{group}: Hydra reads only .yaml files. Rename {name}.yml to {name}.yaml."
    if config_dir and (config_dir / f"{name}.yaml").exists():
        return f"{group}: with -cd DIR, {name}.yaml must be in DIR/{group}/, not in DIR itself."
    if group == "sweep" and (own := next(_own_sweeps(name), None)):
        return f"sweep: '{name}' is your own, in {own}. Run it with {words_for(own)}"
    options = hydra.config_loader.get_group_options(group)
    return f"{group}: there is no '{name}'. {suggest(name, options)}{_ALSO.get(group, '')}"


def _explain_unknown_key(key: str, hydra: Hydra, config_name: str, overrides: Sequence[str]) -> str:
    if key in _GROUPS:
        return f"{key}: write +{key}=NAME, with the plus."
    choices = [o for o in overrides if re.split("[=@]", o.lstrip("+"))[0] in _GROUPS]
    config = hydra.compose_config(config_name, choices, RunMode.MULTIRUN)
    node: Any = OmegaConf.to_container(config)
    known_part = ""
    for part in key.split("."):
        if not isinstance(node, dict) or part not in node:
            break
        node, known_part = node[part], f"{known_part}{part}."
    siblings = [*map(str, node)] if isinstance(node, dict) else []
    hint = suggest(part, siblings if known_part else [*siblings, "+sweep"]) if siblings else ""
    addable = known_part.startswith(("backends.", "models.", "shapes.", "grid.", "vary.", "hydra."))
    how_to_add = f"To add it, write +{key}=VALUE." if addable else ""
    return " ".join(filter(None, (f"{key}: unknown key.", how_to_add, hint)))
