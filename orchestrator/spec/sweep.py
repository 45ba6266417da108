"""One sweep, ready to run."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.errors import UsageError, suggest
from orchestrator.redaction import Redactor
from orchestrator.spec.arms import Arm, expand_arms
from orchestrator.spec.axes import refuse_beyond
from orchestrator.spec.backends.command import CommandBackend, check_command
from orchestrator.spec.backends.llama import LlamaBackend
from orchestrator.spec.cases import Case, distinct
from orchestrator.spec.command_cases import command_cases
from orchestrator.spec.config import Config
from orchestrator.spec.grouping import groups_of, shard_of
from orchestrator.spec.llama_cases import llama_cases
from orchestrator.spec.models import Model, resolve_models
from orchestrator.spec.names import refuse_dotted_names
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import Plan
from orchestrator.spec.selection import pair_up, select
from orchestrator.spec.validation import validate
from orchestrator.spec.workload_cases import workload_cases

MOST_CELLS = 100_000


@dataclass(frozen=True)
class Sweep:
    config: Config
    """With the seed filled in, and directories of models listed out."""
    origin: Origin
    seed: int
    cases: tuple[Case, ...]
    """Of this shard."""
    arms: tuple[Arm, ...]
    """The baseline first, or the arm that stands in for it."""
    baseline: str
    """As asked for; not among `arms` if it was deselected."""
    all_cases: tuple[Case, ...]
    """Of all shards together."""
    models: Mapping[str, Model] = field(default_factory=dict)

    @property
    def plan(self) -> Plan:
        return self.config.plan

    @property
    def comparison_count(self) -> int:
        return sum(len(case.arms or self.arms) - 1 for case in self.all_cases)

    @property
    def groups(self) -> list[list[Case]]:
        return groups_of(self.cases, self.plan)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self.config.model_dump(mode="json"))

    @property
    def measures_throughput(self) -> bool:
        return isinstance(self.arms[0].settings, LlamaBackend)


def draw_seed() -> int:
    return secrets.randbelow(2**31)


def build_sweep(raw: object, origin: Origin, default_seed: int | None = None) -> Sweep:
    """Raises UsageError for anything that is wrong with the config."""
    config = validate(Config, raw)
    for group in ("backends", "models", "shapes"):
        refuse_dotted_names(group, getattr(config, group))
    if config.plan.recover is not None:
        check_command(config.plan.recover, shell=True, where="plan.recover")
    seed = next(seed for seed in (config.seed, default_seed, draw_seed()) if seed is not None)

    all_arms = expand_arms(config, origin)
    if config.plan.warmup == "once" and not _are_commands(all_arms):
        raise UsageError(
            "plan.warmup: 'once' is for commands alone, since other jobs start with new buffers "
            "or load their model anew. Use 'auto' or a number."
        )
    models = _gguf_models(config, origin, all_arms)
    if models:
        listed = {name: model.model_dump(exclude_none=True) for name, model in models.items()}
        config = config.model_copy(update={"models": listed})
    all_cases = distinct(_cases(config, origin, all_arms, models))
    arms, cases = select(all_arms, all_cases, config.only, config.skip)
    refuse_beyond(MOST_CELLS, len(arms) * len(cases), "pairs of case and arm", "cases × arms")
    arms, cases = pair_up(arms, cases, config)
    baseline = _baseline(config, origin, arms, all_arms)
    arms.sort(key=lambda arm: arm.name != baseline)
    return Sweep(
        config=config.model_copy(update={"seed": seed}),
        origin=origin,
        seed=seed,
        cases=tuple(shard_of(cases, config)),
        arms=tuple(arms),
        baseline=baseline,
        all_cases=tuple(cases),
        models=models,
    )


def _are_commands(arms: list[Arm]) -> bool:
    return all(isinstance(arm.settings, CommandBackend) for arm in arms)


def _gguf_models(config: Config, origin: Origin, arms: list[Arm]) -> dict[str, Model]:
    llamas = [arm.settings for arm in arms if isinstance(arm.settings, LlamaBackend)]
    for other in (arm for arm in arms if llamas and not isinstance(arm.settings, LlamaBackend)):
        raise UsageError(
            f"backends.{other.backend}: it measures seconds, and llama_bench backends measure "
            "tokens per second. Put them in separate sweeps."
        )
    wrapped = any(backend.wrapper for backend in llamas)
    return resolve_models(config.models, origin, wrapped) if llamas else {}


def _cases(
    config: Config, origin: Origin, arms: list[Arm], models: dict[str, Model]
) -> Iterator[Case]:
    if isinstance(arms[0].settings, LlamaBackend):
        return llama_cases(config, models, arms)
    if config.plan.tests_per_process == "all":
        raise UsageError("plan.tests_per_process: 'all' is for llama_bench backends alone.")
    if config.workload is None and _are_commands(arms):
        return command_cases(config, arms)
    return workload_cases(config, origin)


def _baseline(config: Config, origin: Origin, arms: list[Arm], all_arms: list[Arm]) -> str:
    wanted = config.baseline
    if wanted is None:
        return arms[0].name
    for arm in (*arms, *all_arms):
        if wanted in (arm.name, arm.backend):  # before a label that is spelt the same
            return arm.name
    for arm in (*arms, *all_arms):
        if wanted in arm.names:
            return arm.name
    if wanted in origin.backend_options:
        return wanted
    choices = [name for arm in all_arms for name in (arm.backend, arm.name)]
    raise UsageError(f"baseline: unknown arm '{wanted}'. {suggest(wanted, choices)}")
