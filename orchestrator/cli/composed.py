"""From a config that Hydra composed to a sweep."""

import math
from dataclasses import dataclass

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from orchestrator.journal.naming import repeating_command, unique_suffix
from orchestrator.spec.origin import Origin
from orchestrator.spec.sweep import Sweep, build_sweep

_MINUTES_TO_START_AND_FINISH = 15


def _time_limit_min(budget_s: float | None, timeout_s: float) -> int:
    """The budget, and a last block that overruns it. Without a budget, an hour between requeues."""
    seconds = 3600 if budget_s is None else 1.1 * budget_s + timeout_s
    return math.ceil(seconds / 60) + _MINUTES_TO_START_AND_FINISH


# At import, because a launcher's workers import this module to unpickle their task.
OmegaConf.register_new_resolver("unique", unique_suffix, use_cache=True, replace=True)
OmegaConf.register_new_resolver("time_limit_min", _time_limit_min, replace=True)


@dataclass(frozen=True)
class Invocation:
    origin: Origin
    arguments: tuple[str, ...]

    def sweep_from(self, config: DictConfig, default_seed: int | None = None) -> Sweep:
        if "hydra" in config:
            HydraConfig.instance().set_config(config)  # for ${hydra:...}
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        raw = OmegaConf.to_container(own, resolve=True, throw_on_missing=True)
        return build_sweep(raw, self.origin, default_seed)

    def command(self, seed: int) -> list[str]:
        return repeating_command(self.arguments, seed)
