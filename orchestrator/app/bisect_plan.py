"""From a sweep's config and two revisions to a bisection, and from that to each step's sweep."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from orchestrator.analysis.bisection.search import alpha_of_the_ends
from orchestrator.errors import UsageError
from orchestrator.journal.manifest import stored_config
from orchestrator.journal.naming import repeating_command
from orchestrator.journal.records import BisectionRecord, Commit, Step, Subject
from orchestrator.redaction import Redactor, restore
from orchestrator.revisions.git import GitError, Repository
from orchestrator.revisions.lineage import lineage
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import MOST_REPETITIONS
from orchestrator.spec.revisions import WORKING_TREE, advice_on, find_repository
from orchestrator.spec.sweep import Sweep, build_sweep
from orchestrator.spec.validation import validate
from orchestrator.stats.median import fewest_values

MOST_SUBJECTS = 64
COMMAND_PLAN = {"max_blocks": 1000}
# The search says when a step is over, so the engine must never think so.
_ENDLESS = {"min_blocks": MOST_REPETITIONS - 1, "max_blocks": MOST_REPETITIONS, "budget_s": None}


@dataclass(frozen=True)
class Request:
    good: str
    bad: str
    build: str | None = None
    repo: str | None = None
    """These two replace those of the backends."""


@dataclass(frozen=True)
class Bisecting:
    record: BisectionRecord
    """As it is stored, without secrets."""
    config: Config

    @classmethod
    def restored(cls, record: BisectionRecord) -> "Bisecting":
        return cls(record, validate(Config, restore(record.config)))

    def sweep_of(self, step: Step, number: int = 0) -> Sweep:
        """An arm for each of its commits, named by that."""
        subject, raw = self.record.subjects[step.subject], self.config.model_dump(mode="json")
        entry = raw["backends"][subject.backend] | {"label": None, "exclude": []}
        entry["vary"] = {key: [value] for key, value in subject.varied.items()}
        commits = [self.record.commits[commit] for commit in step.commits]
        raw |= {
            "backends": {commit.short: entry | {"rev": commit.hash} for commit in commits},
            "vary": {},
            "baseline": None,
            "only": [],
            "skip": [],
            "pinned": [],
            "seed": (raw["seed"] + number) % 2**63,
            "plan": raw["plan"] | _ENDLESS | {"race": False, "search": False, "limits": {}},
        }
        sweep = build_sweep(raw, self.record.origin, is_stored=True)
        cases = tuple(case for case in sweep.all_cases if case.params == subject.case)
        if not cases:
            raise UsageError(f"the config no longer gives the case {subject.case}.")
        return replace(sweep, cases=cases, all_cases=cases)

    def ends(self, subject: int) -> Step:
        last = len(self.record.commits) - 1
        return Step(purpose="ends", subject=subject, commits=(0, last), alpha=0)


def plan_bisection(
    raw: object, origin: Origin, request: Request, arguments: Sequence[str]
) -> Bisecting:
    """Raises UsageError for anything that is wrong, before anything is built."""
    config = validate(Config, raw)
    if request.repo or not any("repo" in entry for entry in config.backends.values()):
        find_repository(request.repo, origin, "--repo")
    sweep = build_sweep(_at_head(config, request), origin)
    subjects = [
        Subject(arm=arm.name, backend=arm.backend, varied=arm.varied, case=case.params)
        for case in sweep.cases
        for arm in sweep.arms
        if case.has_arm(arm.name)
    ]
    _refuse_what_cannot_be_bisected(sweep, len(subjects))
    repository, *others = {arm.revision.repository for arm in sweep.arms if arm.revision}
    if others:
        raise UsageError("the backends are in several repositories. Choose one with only=NAME.")
    ends = _commit(repository, "GOOD", request.good), _commit(repository, "BAD", request.bad)
    command = repeating_command(["bisect", *arguments], sweep.seed)
    stored = stored_config(sweep, sweep.redactor)
    stored["pinned"] = []
    for entry in stored["backends"].values():
        del entry["rev"]
    record = BisectionRecord(
        id=uuid.uuid4().hex,
        created=datetime.now(UTC),
        command=Redactor(sweep.config.model_dump(), command).tree(command),
        origin=origin,
        config=stored,
        metric=(sweep.plan.metrics or [sweep.metrics[0].name])[0],
        commits=[Commit(**each) for each in lineage(repository, *ends)],
        subjects=subjects,
    )
    bisecting = Bisecting(record, sweep.config)
    for subject in {each.arm: index for index, each in enumerate(subjects)}.values():
        bisecting.sweep_of(bisecting.ends(subject))
    return bisecting


def _at_head(config: Config, request: Request) -> dict[str, Any]:
    """Any revision would do for finding the arms and cases. Those that it varies are dropped."""
    raw = config.model_dump(mode="json")
    given = {key: value for key in ("build", "repo") if (value := getattr(request, key))}
    for part in (raw, *raw["backends"].values()):
        if isinstance(part.get("vary"), dict):
            part["vary"].pop("rev", None)
    raw["backends"] = {name: own | given | {"rev": "HEAD"} for name, own in raw["backends"].items()}
    return raw | {"baseline": None}


def _refuse_what_cannot_be_bisected(sweep: Sweep, subjects: int) -> None:
    config, plan = sweep.config, sweep.plan
    fewest = fewest_values(alpha_of_the_ends(plan.alpha, max(subjects, 1)))
    if subjects > MOST_SUBJECTS:
        raise UsageError(
            f"the sweep has {subjects:,} pairs of arm and case, and a bisection compares the ends "
            f"on at most {MOST_SUBJECTS}. Choose with only= or skip=."
        )
    if len(plan.metrics or ()) > 1:
        raise UsageError("plan.metrics: a bisection follows one. Choose it with --metric.")
    if plan.order == "sequential":
        raise UsageError("plan.order: a bisection needs interleaved blocks.")
    if plan.max_blocks < fewest:
        raise UsageError(f"plan.max_blocks: a bisection needs at least {fewest}.")
    if config.gate or config.check or config.shard.count > 1:
        raise UsageError("gate, check and shard are not for a bisection. Turn them off.")


def _commit(repository: Repository, role: str, rev: str) -> str:
    if rev == WORKING_TREE:
        raise UsageError(f"{role} must be a commit. `ab --rev HEAD --rev .` judges what is not.")
    try:
        return repository.commit_of(rev)
    except GitError as error:
        raise UsageError(f"{role}: {error}.{advice_on(rev, repository)}") from None
