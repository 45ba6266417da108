"""One sweep, ready to run."""

import secrets
from dataclasses import dataclass

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.arms import Arm, expand_arms
from orchestrator.spec.axes import refuse_beyond
from orchestrator.spec.cases import Case, distinct
from orchestrator.spec.config import Config
from orchestrator.spec.names import refuse_dotted_names
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import Plan
from orchestrator.spec.selection import select
from orchestrator.spec.validation import validate
from orchestrator.spec.workload_cases import workload_cases

MOST_CELLS = 100_000


@dataclass(frozen=True)
class Sweep:
    config: Config
    origin: Origin
    seed: int
    cases: tuple[Case, ...]
    arms: tuple[Arm, ...]
    """The baseline first, or the arm that stands in for it."""
    baseline: str
    """As asked for; not among `arms` if it was deselected."""

    @property
    def plan(self) -> Plan:
        return self.config.plan

    @property
    def comparison_count(self) -> int:
        return len(self.cases) * (len(self.arms) - 1)


def draw_seed() -> int:
    return secrets.randbelow(2**31)


def build_sweep(raw: object, origin: Origin, default_seed: int | None = None) -> Sweep:
    """Raises UsageError for anything that is wrong with the config."""
    config = validate(Config, raw)
    for group in ("backends", "models", "shapes"):
        refuse_dotted_names(group, getattr(config, group))
    seed = next(s for s in (config.seed, default_seed, draw_seed()) if s is not None)

    if not config.backends:
        raise UsageError(
            "backends: the sweep has no arms. Choose a sweep, such as +sweep=gemv, or some "
            "backends, such as 'backends=[opencl_simple,opencl_tuned]'."
        )
    all_cases = distinct(workload_cases(config, origin))
    all_arms = expand_arms(config, origin)
    arms, cases = select(all_arms, all_cases, config.only, config.skip)
    refuse_beyond(MOST_CELLS, len(arms) * len(cases), "pairs of case and arm", "cases × arms")
    baseline = _baseline(config, origin, arms, all_arms)
    arms.sort(key=lambda arm: arm.name != baseline)
    return Sweep(
        config=config.model_copy(update={"seed": seed}),
        origin=origin,
        seed=seed,
        cases=tuple(cases),
        arms=tuple(arms),
        baseline=baseline,
    )


def _baseline(config: Config, origin: Origin, arms: list[Arm], all_arms: list[Arm]) -> str:
    wanted = config.baseline
    if wanted is None:
        return arms[0].name
    for arm in (*arms, *all_arms):
        if wanted in arm.names:
            return arm.name
    if wanted in origin.backend_options:
        return wanted
    choices = [name for arm in all_arms for name in (arm.backend, arm.name)]
    raise UsageError(f"baseline: unknown arm '{wanted}'. {suggest(wanted, choices)}")
