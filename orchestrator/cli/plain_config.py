"""The shipped config and its KEY=VALUE settings, for `ab`: composing would take longer."""

from importlib.resources import files
from typing import Any

import yaml

from orchestrator.errors import UsageError, suggest


def default_config() -> dict[str, Any]:
    return {k: v for k, v in _shipped("config").items() if k not in ("defaults", "hydra")}


def apply_setting(setting: str, config: dict[str, Any]) -> None:
    key, _, text = setting.partition("=")
    if key == "plan":
        group = files("orchestrator.conf").joinpath("plan").iterdir()
        plans = sorted(path.name.removesuffix(".yaml") for path in group)
        if text not in plans:
            raise UsageError(f"plan: there is no '{text}'. {suggest(text, plans)}")
        config["plan"] |= _shipped(f"plan/{text}")
        return
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(config := config.setdefault(parent, {}), dict):
            raise UsageError(f"{key}: {parent} has no keys under it.")
    config[last] = _value_of(setting)


def shipped_group(group: str) -> dict[str, Any]:
    """The entries of all its files."""
    paths = files("orchestrator.conf").joinpath(group).iterdir()
    names = sorted(path.name.removesuffix(".yaml") for path in paths if path.name.endswith(".yaml"))
    return {key: entry for name in names for key, entry in _shipped(f"{group}/{name}").items()}


def _shipped(name: str) -> dict[str, Any]:
    text = files("orchestrator.conf").joinpath(f"{name}.yaml").read_text()
    return dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))  # 10× as fast


def _value_of(setting: str) -> object:
    """As on a sweep's command line, where `on` is a word. What Hydra cannot read stays text."""
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    from orchestrator.cli.config_limits import check_override

    check_override(setting)
    text = setting.partition("=")[2]
    try:
        override = OverridesParser.create().parse_override(f"value={text}")
    except HydraException:
        return text
    return text if override.is_sweep_override() else override.value()
