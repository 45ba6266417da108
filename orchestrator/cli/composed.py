"""From a config that Hydra composed to a sweep."""

from dataclasses import dataclass

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from orchestrator.cli.config_limits import resolving
from orchestrator.cli.resolvers import register_resolvers
from orchestrator.journal.naming import repeating_command
from orchestrator.spec.config import Pin
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import Sweep, build_sweep

# At import, because a launcher's workers import this module to unpickle their task.
register_resolvers()


def resolved(config: DictConfig) -> object:
    """As plain values, without Hydra's own keys."""
    if "hydra" in config:
        HydraConfig.instance().set_config(config)  # for ${hydra:...}
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    with resolving():
        return OmegaConf.to_container(own, resolve=True, throw_on_missing=True)


@dataclass(frozen=True)
class Invocation:
    origin: Origin
    arguments: tuple[str, ...]
    pinned: tuple[Pin, ...] = ()
    """So that all jobs of a multirun measure the same commits, whenever they start."""

    def sweep_from(self, config: DictConfig, default_seed: int | None = None) -> Sweep:
        raw = resolved(config)
        if self.pinned and isinstance(raw, dict):
            raw["pinned"] = self.pinned
        return build_sweep(raw, self.origin, default_seed)

    def command(self, seed: int) -> list[str]:
        return repeating_command(self.arguments, seed)
