"""One sweep, ready to run."""

import secrets
from dataclasses import dataclass
from functools import cached_property

from orchestrator.errors import UsageError, suggest
from orchestrator.redaction import Redactor
from orchestrator.spec.arms import Arm, expand_arms, spelt_out
from orchestrator.spec.axes import refuse_beyond
from orchestrator.spec.backend import Backend
from orchestrator.spec.cases import Case, distinct
from orchestrator.spec.commands import check_command
from orchestrator.spec.config import Config
from orchestrator.spec.grouping import groups_of, shard_of
from orchestrator.spec.metrics import Metric
from orchestrator.spec.names import refuse_dotted_names
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import MOST_REPETITIONS, Plan
from orchestrator.spec.selection import pair_up, select
from orchestrator.spec.validation import validate
from orchestrator.vocabulary import spell

MOST_CELLS = 100_000
_ARMS_IN_A_SEARCH_BLOCK = 7


@dataclass(frozen=True)
class Sweep:
    config: Config
    """With everything filled in that could come out differently on resume, such as the seed."""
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

    @property
    def plan(self) -> Plan:
        return self.config.plan

    @property
    def metrics(self) -> list[Metric]:
        """All that its runner kinds know of, the main one first."""
        return list(dict.fromkeys(metric for arm in self.arms for metric in arm.settings.METRICS))

    @property
    def comparison_count(self) -> int:
        counts = (len(case.arms or self.arms) - 1 for case in self.all_cases)
        return sum(map(bool, counts) if self.plan.search else counts)

    @property
    def groups(self) -> list[list[Case]]:
        return groups_of(self.cases, self.group_key)

    def group_key(self, case: Case) -> str:
        return self.arms[0].settings.group_key(case, self.plan)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self.config.model_dump(mode="json"))

    @property
    def keys_with_secrets(self) -> list[str]:
        """Their values name arms or cases in every file and in MLflow, so none can be hidden."""
        points = [*(arm.varied for arm in self.arms), *(case.params for case in self.cases)]
        values = {(k, v) for point in points for k, v in point.items() if isinstance(v, str)}
        return sorted({key for key, value in values if self.redactor.is_surely_secret(key, value)})


def draw_seed() -> int:
    return secrets.randbelow(2**31)


def build_sweep(
    raw: object, origin: Origin, default_seed: int | None = None, *, is_stored: bool = False
) -> Sweep:
    """Raises UsageError for anything that is wrong with the config.

    A stored one is spared the checks that came after the first release, so that it can resume.
    """
    config = validate(Config, raw)
    for group in ("backends", "models", "shapes"):
        refuse_dotted_names(group, getattr(config, group))
    if config.plan.recover is not None:
        check_command(config.plan.recover, shell=True, where="plan.recover")
    seed = next(seed for seed in (config.seed, default_seed, draw_seed()) if seed is not None)

    config = spelt_out(config, origin)
    all_arms = expand_arms(config, origin)
    kind = _leading_kind(all_arms)
    for arm in all_arms:
        arm.settings.runner_for(config.plan)
        arm.settings.check_plan(config.plan)
    if is_stored:
        config = kind.with_stored_defaults(config)
    config = kind.listed_out(config, origin, all_arms)
    all_cases = distinct(kind.cases(config, origin, all_arms))
    arms, cases = select(all_arms, all_cases, config.only, config.skip)
    refuse_beyond(MOST_CELLS, len(arms) * len(cases), "pairs of case and arm", "cases × arms")
    arms, cases = pair_up(arms, cases, config)
    if not is_stored:
        _refuse_two_values(arms, cases, config)
    baseline = _baseline(config, origin, arms, all_arms)
    arms.sort(key=lambda arm: arm.name != baseline)
    plan = _plan_for(arms, config.plan)
    pinned = tuple(dict.fromkeys(arm.revision.pin for arm in all_arms if arm.revision))
    return Sweep(
        config=config.model_copy(update={"seed": seed, "plan": plan, "pinned": pinned}),
        origin=origin,
        seed=seed,
        cases=tuple(shard_of(cases, config.shard, lambda case: kind.group_key(case, plan))),
        arms=tuple(arms),
        baseline=baseline,
        all_cases=tuple(cases),
    )


def _leading_kind(arms: list[Arm]) -> type[Backend]:
    """The one that makes the cases. The others must be able to join it."""
    leader = next((arm for arm in arms if arm.settings.HAS_OWN_CASES), arms[0])
    kind = type(leader.settings)
    for arm in arms:
        own = type(arm.settings)
        if own.METRICS[0] != kind.METRICS[0]:
            clash = f"measures {own.METRICS[0].name}, and {leader.backend} {kind.METRICS[0].name}"
        elif own.HAS_OWN_CASES and own.cases.__qualname__ != kind.cases.__qualname__:
            clash = f"runs other cases than {leader.backend}"
        else:
            continue
        raise UsageError(f"backends.{arm.backend}: it {clash}. Put them in separate sweeps.")
    return kind


def _refuse_two_values(arms: list[Arm], cases: list[Case], config: Config) -> None:
    """The row would state the case's value, and have run with the arm's."""
    for arm in arms:
        gridded = {key: value for key, value in arm.varied.items() if key in config.grid}
        own = gridded | arm.settings.own_values()
        for case in (case for case in cases if own and case.has_arm(arm.name)):
            for key in (k for k in own if spell(case.params.get(k, own[k])) != spell(own[k])):
                where = f"grid.{key}" if key in config.grid else f"the cases' {key}"
                other = "`vary`" if key in arm.varied else f"backends.{arm.backend}"
                raise UsageError(f"{where}: it is in {other} too. Keep it in one of them.")


def _plan_for(arms: list[Arm], plan: Plan) -> Plan:
    for key, name in ((k, name) for k in ("metrics", "limits") for name in getattr(plan, k) or ()):
        lacking = (arm for arm in arms if not arm.settings.has_metric(name))
        for arm in (arm for arm in lacking if key == "metrics" or name not in arm.settings.FACTS):
            own = [metric.name for metric in arm.settings.METRICS]
            choices = filter(arm.settings.has_metric, own)
            raise UsageError(
                f"plan.{key}: {arm.name} does not measure '{name}'. {suggest(name, choices)}"
            )
    if isinstance(plan.rounds, int):  # a block's order is drawn before its first job
        in_a_block = min(len(arms), _ARMS_IN_A_SEARCH_BLOCK) if plan.search else len(arms)
        refuse_beyond(MOST_REPETITIONS, plan.rounds * in_a_block, "rounds × arms", "plan.rounds")
    has_rounds = plan.order != "sequential" and all(arm.settings.IS_RESIDENT for arm in arms)
    return plan.model_copy(update={"rounds": plan.rounds or ("auto" if has_rounds else 1)})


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
