"""`only` and `skip`: each glob applies to the arms, to the cases, or to both, as it matches."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case

Item = TypeVar("Item", Arm, Case)


def select(
    arms: list[Arm], cases: list[Case], only: Sequence[str], skip: Sequence[str]
) -> tuple[list[Arm], list[Case]]:
    items: list[Arm | Case] = [*arms, *cases]
    for key, patterns in (("only", only), ("skip", skip)):
        for pattern in patterns:
            if not any(_matches(item, [pattern]) for item in items):
                names = [name for item in items for name in item.names]
                raise UsageError(
                    f"{key}: '{pattern}' matches no arm and no case. {suggest(pattern, names)}"
                )
    return _keep(arms, only, skip, "arms"), _keep(cases, only, skip, "cases")


def _matches(item: Arm | Case, patterns: Sequence[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in patterns for name in item.names)


def _keep(items: list[Item], only: Sequence[str], skip: Sequence[str], noun: str) -> list[Item]:
    wanted = [item for item in items if _matches(item, only)] or items
    kept = [item for item in wanted if not _matches(item, skip)]
    if not kept:
        raise UsageError(f"skip: {list(skip)} leaves the sweep with no {noun}.")
    return kept
