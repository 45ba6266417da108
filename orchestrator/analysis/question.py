"""A second question to the same blocks: some of the arms and cases, or other pairs of arms."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from orchestrator.errors import UsageError, suggest
from orchestrator.journal.records import ArmRecord, Manifest
from orchestrator.spec.cases import Case
from orchestrator.spec.selection import matches, select
from orchestrator.vocabulary import Params, case_key, describe

_MOST_PAIRS = 5_000


class NamedArm(NamedTuple):
    name: str
    label: str
    backend: str
    varied: Params

    @property
    def names(self) -> list[str]:
        items = [describe({key: value}) for key, value in self.varied.items()]
        return [self.name, self.backend, *items, self.label, self.label.partition(":")[0]]

    @classmethod
    def of(cls, arm: ArmRecord) -> Self:
        return cls(arm.name, arm.label, arm.backend, arm.varied)


@dataclass(frozen=True)
class Question:
    baseline: str | None = None
    pairs: bool = False
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self != Question()

    def scope(self, arms: Iterable[NamedArm], cases: Sequence[Case]) -> "Scope":
        """The globs work as in a sweep. The baseline that is asked for is always kept."""
        known = list({arm.name: arm for arm in arms}.values())
        kept, chosen = select(known, list(cases), self.only, self.skip)
        first = [] if self.baseline is None else [_one_arm(self.baseline, known)]
        names = list(dict.fromkeys([*first, *(arm.name for arm in kept)]))
        if self.pairs and (count := len(chosen) * math.comb(len(names), 2)) > _MOST_PAIRS:
            raise UsageError(f"--pairs makes {count:,} comparisons. Choose fewer with --only.")
        names_arms = any(matches(arm, self.only) for arm in known)
        only = (*first * names_arms, *self.only)
        skip = (glob for glob in self.skip if glob not in first)
        again = [f"--only={glob}" for glob in dict.fromkeys(only)] + [f"--skip={g}" for g in skip]
        keys = {case.key for case in chosen}
        return Scope(names, keys, next(iter(first), None), self.pairs, again)

    def scope_of(self, runs: Sequence[tuple[Manifest, Params]]) -> "Scope":
        """Each manifest comes with what a multirun adds to its cases."""
        arms = (NamedArm.of(arm) for manifest, _ in runs for arm in manifest.arms)
        cases = [case.with_params(swept) for manifest, swept in runs for case in manifest.cases]
        return self.scope(arms, cases)


@dataclass(frozen=True)
class Scope:
    arms: list[str]
    """The baseline first."""
    cases: set[str]
    baseline: str | None
    """If one was asked for."""
    pairs: bool
    flags: list[str]
    """Those that choose the same arms and cases for `resume`."""

    def arms_on(self, case: Case, swept: Params) -> tuple[str, ...]:
        is_chosen = case_key(case.params | swept) in self.cases
        return tuple(arm for arm in self.arms if is_chosen and case.has_arm(arm))

    def is_unplanned(self, manifest: Manifest, swept: Params) -> bool:
        """Whether it has pairs of arms that the sweep gave no share of α."""
        for case in manifest.cases if not manifest.plan.search else ():
            planned = [arm.name for arm in manifest.arms if case.has_arm(arm.name)]
            arms = [arm for arm in self.arms_on(case, swept) if arm in planned]
            if len(arms) > 1 and (arms[0] != planned[0] or (self.pairs and len(arms) > 2)):
                return True
        return False

    def view_of(self, manifest: Manifest, swept: Params) -> "View":
        """Unplanned pairs are chosen with the results in sight, so every pair gets a share of α."""
        if manifest.plan.search and (self.baseline or self.pairs):
            raise UsageError(
                "--baseline and --pairs: a search sets only its leader against its baseline. "
                "To compare other arms, run a sweep of those."
            )
        if manifest.plan.search and self.arms[0] != (first := manifest.arms[0].name):
            return replace(self, arms=[first, *self.arms]).view_of(manifest, swept)
        places = {arm: place for place, arm in enumerate(self.arms)}
        arms = sorted(manifest.arms, key=lambda arm: places.get(arm.name, len(places)))
        is_unplanned = self.is_unplanned(manifest, swept)
        changes = {
            "arms": arms,
            "baseline": self.baseline or manifest.baseline,
            "cases": [
                case.model_copy(update={"arms": self.arms_on(case, swept)})
                for case in manifest.cases
            ],
            "comparison_count": math.ceil(
                manifest.comparison_count * (len(arms) / 2 if is_unplanned else 1)
            ),
        }
        return View(self, manifest.model_copy(update=changes), is_unplanned)


class View(NamedTuple):
    """A scope, on one run."""

    scope: Scope
    manifest: Manifest
    """In which the cases have only the arms of the scope, and may have none."""
    is_unplanned: bool


def _one_arm(word: str, arms: Sequence[NamedArm]) -> str:
    exact = [arm for arm in arms if arm.name == word]
    found = exact or [arm for arm in arms if matches(arm, [word])]
    if len(found) == 1:
        return found[0].name
    if found:
        raise UsageError(
            f"--baseline: '{word}' matches {len(found):,} arms. Name one, such as {found[0].name}."
        )
    raise UsageError(f"--baseline: '{word}' is no arm. {suggest(word, [a.name for a in arms])}")
