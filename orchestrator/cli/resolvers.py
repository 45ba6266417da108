"""The interpolations that conf/ uses beyond Hydra's own."""

import math

from omegaconf import OmegaConf

from orchestrator.journal.naming import unique_suffix
from orchestrator.system.instructions import cpu_flags, paths_of

_MINUTES_TO_START_AND_FINISH = 15


def register_resolvers() -> None:
    OmegaConf.register_new_resolver("unique", unique_suffix, use_cache=True, replace=True)
    OmegaConf.register_new_resolver("time_limit_min", _time_limit_min, replace=True)
    OmegaConf.register_new_resolver("lesser_isas", _lesser_isas, replace=True)


def _time_limit_min(budget_s: float | None, timeout_s: float) -> int:
    """The budget, and a last block that overruns it. Without a budget, an hour between requeues."""
    seconds = 3600 if budget_s is None else 1.1 * budget_s + timeout_s
    return math.ceil(seconds / 60) + _MINUTES_TO_START_AND_FINISH


def _lesser_isas() -> list[int]:
    """The values of CPU_ISA that this CPU can run, other than its best if there are any."""
    return paths_of(cpu_flags())[:-1] or [0]
