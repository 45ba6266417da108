"""Letting `plan=NAME` on the command line win over a sweep's file, which Hydra merges later."""

import json

from hydra._internal.hydra import Hydra
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import OmegaConf

from orchestrator.cli.config_files import files_of


def with_plan_spelt_out(hydra: Hydra, overrides: list[str]) -> list[str]:
    """The plan's keys go first, so that those which were typed win in turn."""
    names = [word.removeprefix("plan=") for word in overrides if word.startswith("plan=")]
    file = files_of(hydra).load_config(f"plan/{names[-1]}.yaml") if names else None
    keys = OmegaConf.to_container(file.config) if file else None
    if isinstance(keys, dict) and file and file.header.get("package") == "_global_":
        keys = keys.get("plan")
    if not isinstance(keys, dict):  # Hydra says what is wrong, or sweeps over several
        return overrides
    return [*(f"++plan.{key!s}={_spelt(value)}" for key, value in keys.items()), *overrides]


def _spelt(value: object) -> str:
    if isinstance(value, str):
        return QuotedString(value, Quote.single).with_quotes()
    return json.dumps(value)
