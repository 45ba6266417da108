"""Checking out and building a sweep's revisions, all of them before anything is timed."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.revisions.cache import changes_folder
from orchestrator.revisions.checkout import check_out
from orchestrator.revisions.git import GitError, neutral_environment
from orchestrator.revisions.working_tree import apply_changes
from orchestrator.runners.interface import Runner
from orchestrator.runners.outcome import Outcome
from orchestrator.runners.processes.spawner import Capture, Program, Spawner
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case
from orchestrator.spec.revisions import Revision, origin_in
from orchestrator.spec.sweep import Sweep

Say = Callable[[str], None]
_NOTHING_FROM_THE_CHECKOUT = (
    "none of its paths leads into the checkout, so every revision would run the same. Name its "
    "program or its source by a path within the repository"
)


class Unbuilt(Runner):
    """Stands in for the runner of an arm that has nothing to run."""

    def __init__(self, failure: Outcome) -> None:
        self._failure = failure

    def visit(self, case: Case, arm: Arm) -> Outcome:
        return self._failure


@contextmanager
def built(sweep: Sweep, log_dir: Path, say: Say) -> Iterator[tuple[Sweep, dict[str, Outcome]]]:
    """The sweep with its paths in the checkouts, which stay meanwhile; and the arms that failed."""
    revisions = {arm.revision.entry: arm.revision for arm in sweep.arms if arm.revision}
    with ExitStack() as stack:
        for entry in revisions:
            stack.enter_context(entry.in_use())
        builds = {entry: _provide(each, sweep, log_dir, say) for entry, each in revisions.items()}
        arms, failures = [], {}
        for arm in sweep.arms:
            own = arm
            if arm.revision and (failure := builds[arm.revision.entry]):
                failures[arm.name] = failure
            elif arm.revision:
                try:
                    own = _in_its_checkout(arm, arm.revision, sweep)
                except UsageError as error:
                    failures[arm.name] = _failure(f"at {arm.revision}, {error}".rstrip("."))
            arms.append(own)
        if len(failures) == len(arms) and not any(builds.values()):  # the config is at fault
            raise UsageError(sweep.redactor.text(f"{failures[arms[0].name].cause}."))
        yield replace(sweep, arms=tuple(arms)), failures


def _in_its_checkout(arm: Arm, revision: Revision, sweep: Sweep) -> Arm:
    where = f"backends.{arm.backend}"
    workloads = (sweep.config.workload, getattr(arm.settings, "workload", None))
    origin = origin_in(revision, sweep.origin, [str(w).split(":")[0] for w in workloads if w])
    origin.directories[0].mkdir(parents=True, exist_ok=True)  # it may be newer than the commit
    settings = arm.settings.resolve(sweep.config, origin, where)
    if revision.entry.path.name not in settings.model_dump_json():
        raise UsageError(f"{where}: {_NOTHING_FROM_THE_CHECKOUT}")
    return replace(arm, settings=settings)


def _provide(revision: Revision, sweep: Sweep, log_dir: Path, say: Say) -> Outcome | None:
    """A failure is not cached: its cause may be mended, such as a missing compiler."""
    entry = revision.entry
    log = log_dir / f"build-{revision.pin.commit[:8]}-{entry.path.name[:4]}.log"
    with entry.as_only_builder(lambda: say(f"Waiting for another sweep's build of {revision}")):
        failure = None if entry.is_built else _make(revision, sweep, say)
        if has_log := entry.log.exists():
            log_dir.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(entry.log, log)
    if failure is None:
        return None
    # The warning comes before the run directory is named. What is stored must survive a move.
    warning = f"{failure.cause}. See {log}" if has_log else str(failure.cause)
    say(f"warning: {sweep.redactor.text(warning)}")
    return replace(failure, cause=f"{failure.cause}. See logs/{log.name}") if has_log else failure


def _make(revision: Revision, sweep: Sweep, say: Say) -> Outcome | None:
    entry, pin = revision.entry, revision.pin
    changes = changes_folder() / f"{pin.changes}.tar" if pin.changes else None
    if changes and not changes.exists():
        raise UsageError(
            "the working tree's changes, as they were when this sweep began, are not in the cache "
            f"({changes}). Start a new sweep."
        )
    say(f"{'Building' if revision.build else 'Checking out'} {revision}")
    about = {"repo": str(revision.repository.root), "rev": pin.rev, "build": revision.build}
    entry.start_afresh(sweep.redactor.tree(about) | revision.facts)
    try:
        check_out(revision.repository, pin.commit, entry.tree)
    except GitError as error:
        return _failure(f"{revision} cannot be checked out: {error}".splitlines()[0], str(error))
    if changes:
        apply_changes(changes, entry.tree)
    if revision.build and (failure := _build(revision, sweep)):
        return failure
    entry.mark_built()
    return None


def _build(revision: Revision, sweep: Sweep) -> Outcome | None:
    folder, limit_s = revision.entry.tree / revision.folder, sweep.plan.build_timeout_s
    folder.mkdir(parents=True, exist_ok=True)
    argv = ["/bin/sh", "-ec", f"exec >&2; {revision.build}"]
    env = neutral_environment() | {"PWD": str(folder)}
    with closing(Spawner(sweep.redactor.secrets)) as spawner:
        done = spawner.execute(
            Program(argv, env, folder, limit_s, None, Capture(revision.entry.log))
        )
        spawner.end_job()
    if done.exit_code == 0:
        return None
    how = f"not done in {limit_s:g} s (plan.build_timeout_s)" if done.timed_out else done.ending
    return _failure(f"the build of {revision} failed: {how}", done.excerpt)


def _failure(cause: str, excerpt: str | None = None) -> Outcome:
    return Outcome("load_error", cause, excerpt, permanent=True)
