"""What a backend's `rev`, `repo` and `build` come to. Nothing is checked out or built here."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from orchestrator.errors import UsageError, suggest
from orchestrator.revisions.cache import Entry, cache_root, changes_folder
from orchestrator.revisions.git import GitError, Repository
from orchestrator.revisions.toolchain import toolchain
from orchestrator.spec.config import Config, Pin
from orchestrator.spec.origin import Origin
from orchestrator.system.hardware import cpu
from orchestrator.vocabulary import Params, short_commit

WORKING_TREE = "."
_MOST_NAMES_SUGGESTED = 5000


@dataclass(frozen=True)
class Revision:
    pin: Pin
    repository: Repository
    folder: Path
    """Where the build runs, from the repository's root."""
    build: str | None

    @cached_property
    def entry(self) -> Entry:
        """By processor too: nodes share a home, and a build may be for its own machine alone."""
        how = (self.build, str(self.folder), _processor(), toolchain()) if self.build else ()
        return Entry.of(self.pin.commit, self.pin.changes, *how)

    @property
    def facts(self) -> Params:
        return self.pin.model_dump(mode="json", exclude={"repo", "rev"}, exclude_none=True)

    @property
    def name(self) -> str:
        """For a label."""
        rev = self.pin.rev
        return {WORKING_TREE: "working tree", self.pin.commit: short_commit(rev)}.get(rev, rev)

    def __str__(self) -> str:
        pin = self.pin
        commit = short_commit(pin.commit, pin.changes)
        name = "the working tree" if pin.rev == WORKING_TREE else pin.rev
        return commit if pin.commit.startswith(name) else f"{name} ({commit})"


class CheckoutOrigin(Origin):
    """Finds in a checkout whatever lies in the repository, and never the user's own copy."""

    own: Origin
    root: Path
    tree: Path
    shared: tuple[str, ...]
    """The files that belong to the sweep, and that an old commit may therefore lack."""

    @property
    def directories(self) -> list[Path]:
        moved = [self._moved(folder) for folder in self.own.directories]
        inside = [folder for folder in moved if folder.is_relative_to(self.tree)]
        return list(dict.fromkeys([*inside, self.launch_dir, *moved]))

    def find(self, path: str, also_in: Sequence[Path] = ()) -> Path | None:
        for folder in map(self._original, self.directories):  # `..` may leave the repository
            if (candidate := self._moved(folder / Path(path).expanduser())).exists():
                return candidate
        is_absolute = Path(path).expanduser().is_absolute()  # as for data that git ignores
        return self.own.find(path) if is_absolute or path in self.shared else None

    def find_module(self, name: str) -> Path | None:
        stem = name.replace(".", "/")
        files = (f"{top}{stem}{end}" for top in ("", "src/") for end in (".py", "/__init__.py"))
        places = (folder / file for file in files for folder in (*self.directories, self.tree))
        return next((p for p in places if p.is_relative_to(self.tree) and p.is_file()), None)

    def _original(self, path: Path) -> Path:
        return self.root / path.relative_to(self.tree) if path.is_relative_to(self.tree) else path

    def _moved(self, path: Path) -> Path:
        """Links are followed only as far as the repository: in it, they are the commit's own."""
        path = Path(os.path.normpath(path))
        for above in (*reversed(path.parents), path):
            if (real := above.resolve()).is_relative_to(self.root):
                return self.tree / real.relative_to(self.root) / path.relative_to(above)
        return path


def origin_in(revision: Revision, origin: Origin, shared: Sequence[str]) -> CheckoutOrigin:
    root, tree = revision.repository.root, revision.entry.tree
    folder = tree / revision.folder
    return CheckoutOrigin(launch_dir=folder, own=origin, root=root, tree=tree, shared=tuple(shared))


class Pinning:
    """Asks git once for each name, so that all of a sweep's arms mean the same by it."""

    def __init__(self, config: Config, origin: Origin) -> None:
        self._origin = origin
        self._is_dry = config.dry_run
        self._pins = {(pin.repo, pin.rev): pin for pin in config.pinned}
        self._places: dict[str | None, tuple[Repository, Path]] = {}

    def revision(self, rev: str, repo: str | None, build: str | None, where: str) -> Revision:
        if repo not in self._places:
            self._places[repo] = find_repository(repo, self._origin, f"{where}.repo")
        repository, folder = self._places[repo]
        if (repo, rev) not in self._pins:
            try:
                self._pins[repo, rev] = self._pin(repository, repo, rev)
            except UsageError as error:
                raise UsageError(f"{where}.rev: {error}.{advice_on(rev, repository)}") from None
        return Revision(self._pins[repo, rev], repository, folder, build)

    def _pin(self, repository: Repository, repo: str | None, rev: str) -> Pin:
        changes = None
        if rev == WORKING_TREE:
            from orchestrator.revisions.working_tree import changes_of

            if repository.is_bare:
                raise UsageError(f"{repository.root} has no working tree")
            keep_in = None if self._is_dry else changes_folder()
            changes = changes_of(repository.root, _Ours(self._origin).holds, keep_in)
        commit = repository.commit_of("HEAD" if rev == WORKING_TREE else rev)
        committed = repository.time_of(commit)
        return Pin(repo=repo, rev=rev, commit=commit, committed=committed, changes=changes)


def find_repository(repo: str | None, origin: Origin, where: str) -> tuple[Repository, Path]:
    """With the folder in it that `repo` names: by default, the launch directory."""
    found = None if repo is None else origin.find(repo)
    if repo is not None and not (found and found.is_dir()):
        is_url = re.match(r"\w+://|[\w.-]+@[\w.-]+:", repo)
        advice = " Clone it, and give the clone's folder." if is_url else ""
        raise UsageError(f"{where}: there is no such folder.{advice}")
    folders = [found] if found else [origin.launch_dir, *origin.directories[:1]]
    errors = []
    for folder in folders:
        try:
            repository = Repository.holding(folder)
        except GitError as error:
            errors.append(str(error))
        else:
            return repository, folder.resolve().relative_to(repository.root)
    raise UsageError(f"{where}: a revision needs a git repository. In {folders[0]}: {errors[0]}.")


class _Ours:
    """What this program writes into a working tree, which would make it differ at every run."""

    def __init__(self, origin: Origin) -> None:
        self._folders = dict.fromkeys([origin.launch_dir.resolve() / "outputs", cache_root()], True)

    def holds(self, path: Path) -> bool:
        return any(map(self._is_ours, path.parents))

    def _is_ours(self, folder: Path) -> bool:
        if folder not in self._folders:
            is_run = all((folder / name).exists() for name in ("manifest.json", "jobs.jsonl"))
            parents = folder / "multirun.json", folder / "bisection.json"
            self._folders[folder] = is_run or any(map(Path.exists, parents))
        return self._folders[folder]


def advice_on(rev: str, repository: Repository) -> str:
    if rev == WORKING_TREE:
        return ""
    if re.fullmatch(r"[\d.]+(e\+\d+)?|inf", rev) and not rev.isdecimal():
        return " It may have been read as a number: put it in quotes."
    if (repository.git_dir / "shallow").exists():
        return " The clone is shallow: `git fetch --unshallow` gets the rest."
    names = repository.names()[:_MOST_NAMES_SUGGESTED]
    return f" {suggest(rev, names)}" if names and not re.search(r"[~^@:]|^[\da-f]+$", rev) else ""


@cache
def _processor() -> str:
    facts = cpu(Path("/"))
    return f"{facts['architecture']} {facts['model']}"
