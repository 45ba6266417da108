"""`only` and `skip`: each glob applies to the arms, to the cases, or to both, as it matches."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Protocol, TypeVar

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.config import Config
from orchestrator.vocabulary import describe


class Named(Protocol):
    @property
    def names(self) -> Sequence[str]: ...


Item = TypeVar("Item", bound=Named)
Other = TypeVar("Other", bound=Named)


def select(
    arms: list[Item], cases: list[Other], only: Sequence[str], skip: Sequence[str]
) -> tuple[list[Item], list[Other]]:
    items: list[Named] = [*arms, *cases]
    for key, patterns in (("only", only), ("skip", skip)):
        for pattern in patterns:
            if not any(matches(item, [pattern]) for item in items):
                names = [name for item in items for name in item.names]
                raise UsageError(
                    f"{key}: '{pattern}' matches no arm and no case. {suggest(pattern, names)}"
                )
    return _keep(arms, only, skip, "arms"), _keep(cases, only, skip, "cases")


def pair_up(arms: list[Arm], cases: list[Case], config: Config) -> tuple[list[Arm], list[Case]]:
    """With several workloads, or constraints on the cases, each case has arms of its own."""
    paired = []
    for case in cases:
        fitting = [arm for arm in arms if arm.settings.applies_to(case.params, config)]
        own = tuple(arm.name for arm in fitting if arm.constraints.allow(case.params))
        if fitting and not own:
            raise UsageError(
                f"{fitting[0].constraints.where}: no arm meets them on {describe(case.params)}. "
                "Leave that case out, or add an arm that can run it."
            )
        if own:
            paired.append(case if len(own) == len(arms) else case.model_copy(update={"arms": own}))
    if not paired:
        raise UsageError("backends: none of the selected ones is for the workload of any case.")
    return [arm for arm in arms if any(case.has_arm(arm.name) for case in paired)], paired


def matches(item: Named, patterns: Sequence[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in patterns for name in item.names)


def _keep(items: list[Item], only: Sequence[str], skip: Sequence[str], noun: str) -> list[Item]:
    wanted = [item for item in items if matches(item, only)] or items
    kept = [item for item in wanted if not matches(item, skip)]
    if not kept:
        raise UsageError(f"skip: {list(skip)} leaves the sweep with no {noun}.")
    return kept
