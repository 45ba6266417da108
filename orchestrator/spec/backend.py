"""A runner kind, as far as it is known before anything runs: its settings, cases and metrics."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from orchestrator.errors import UsageError
from orchestrator.spec.cases import Case, plain_cases
from orchestrator.spec.config import Config, Name
from orchestrator.spec.metrics import SECONDS, Metric
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import Plan
from orchestrator.spec.tuning import Goal
from orchestrator.spec.validation import Settings, Text
from orchestrator.system.resources import ALL_GPUS, CPU, visible_gpus
from orchestrator.vocabulary import Params

if TYPE_CHECKING:
    from orchestrator.spec.arms import Arm

VARY_ONE_BACKEND = "If it is for another backend, put the `vary` under that one."
REVISION_KEYS = ("rev", "repo", "build")


class Backend(Settings):
    """A subclass's fields are the keys of its backends. docs/runner-kinds.md is the contract."""

    RUNNER: ClassVar[str]
    """Its Runner, as `module:Class`, which is imported only for measuring."""
    SLICED_RUNNER: ClassVar[str | None] = None
    """The one for `plan.order=sliced`, if it has one."""
    METRICS: ClassVar[tuple[Metric, ...]] = (SECONDS,)
    """The main one first."""
    FACTS: ClassVar[tuple[str, ...]] = ()
    """Those of its outcomes' facts that `plan.limits` can bound from above."""
    IS_RESIDENT: ClassVar[bool] = False
    """Whether setting up costs more than a visit, so that `plan.rounds` is `auto` by default."""
    HAS_OWN_CASES: ClassVar[bool] = False
    """Whether it runs only what its `cases` gives. Otherwise it can join another kind's."""

    runner: str
    label: Name | None = None
    rev: Text | None = None
    repo: Text | None = None
    build: Text | None = None

    @classmethod
    def with_values(cls, raw: dict[str, Any], values: Params) -> dict[str, Any]:
        """The raw settings of the arm that takes these values of `vary`."""
        return raw | values

    @classmethod
    def with_spare_values_in(
        cls, table: str, raw: dict[str, Any], values: Params
    ) -> dict[str, Any]:
        """Like `with_values`, but a value that is no setting goes into the mapping `table`."""
        keys = cls.model_fields.keys() - REVISION_KEYS  # those are in `raw` if they are meant
        own = {key: value for key, value in values.items() if key in keys}
        spare = {key: value for key, value in values.items() if key not in own}
        given = raw.get(table, {})
        return raw | own | {table: given | spare if isinstance(given, dict) else given}

    @classmethod
    def before_arms(cls, config: Config, backends: Sequence[str], origin: Origin) -> Config:
        """The config, with these backends' shorthands for values of `vary` spelt out."""
        return config

    @classmethod
    def with_stored_defaults(cls, config: Config) -> Config:
        """A stored config, with what held before the keys that it lacks were added."""
        return config

    @classmethod
    def listed_out(cls, config: Config, origin: Origin, arms: Sequence["Arm"]) -> Config:
        """The config to store, with whatever could read differently on resume made explicit."""
        return config

    @classmethod
    def cases(cls, config: Config, origin: Origin, arms: Sequence["Arm"]) -> Iterable[Case]:
        return plain_cases(config)

    @classmethod
    def group_key(cls, case: Case, plan: Plan) -> str:
        """Cases with one key share their jobs, and so their shard."""
        return case.key

    @classmethod
    def config_to_tune(cls, goal: Goal, origin: Origin) -> dict[str, Any]:
        """For `orchestrator tune`: the cases, the backends, and the keys of the plan to set."""
        raise NotImplementedError

    @classmethod
    def diagnose(cls) -> Mapping[str, str]:
        """What `doctor` says of the programs that this kind needs, by topic."""
        return {}

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        """Check the settings against the rest of the sweep, and make paths absolute."""
        return self

    def check_plan(self, plan: Plan) -> None:
        """Refuses the choices that a kind must provide for itself."""
        self._refuse_warmup_once(plan)
        self._refuse_shared_process(plan)

    def runner_for(self, plan: Plan) -> str:
        """Raises UsageError."""
        if plan.order != "sliced":
            return self.RUNNER
        if self.SLICED_RUNNER is None:
            raise UsageError(f"plan.order: only commands can be sliced, not a `{self.runner}` arm.")
        return self.SLICED_RUNNER

    def applies_to(self, case: Params, config: Config) -> bool:
        return True

    def own_values(self) -> Params:
        """Those that it uses in place of a case's values of the same names."""
        return {}

    def reads(self, name: str) -> bool:
        """Whether its program takes a value of that name."""
        return name in self.own_values()

    def shown_values(self, config: Config, varied: Params) -> Params:
        """For its label, in place of the varied values of the same names, or beside them."""
        return {}

    def has_metric(self, name: str) -> bool:
        return any(metric.name == name for metric in self.METRICS)

    def resources(self) -> frozenset[str]:
        """The devices to lock while it is timed: by default, all that it can see."""
        visible = visible_gpus(os.environ)
        return frozenset([CPU, *([ALL_GPUS] if visible is None else visible)])

    def missing_programs(self) -> Iterable[str]:
        """For a dry run to name. Not an error, since the sweep may be meant for other nodes."""
        return ()

    def preview(self, case: Params, config: Config) -> str | None:
        """What a dry run says of it on this case. Raises UsageError if it is bound to fail."""
        return None

    def _refuse_warmup_once(self, plan: Plan) -> None:
        if plan.warmup == "once":
            raise UsageError(
                f"plan.warmup: 'once' does not suit the runner {self.runner}, which loads its arms "
                "anew again and again. Use 'auto' or a number."
            )

    def _refuse_shared_process(self, plan: Plan) -> None:
        if plan.tests_per_process == "all":
            raise UsageError(f"plan.tests_per_process: the runner {self.runner} has no 'all'.")
