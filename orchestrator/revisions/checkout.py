"""A commit's files in a folder of their own, without writing to the user's repository.

The folder is a repository too, which borrows the objects: builds ask git for their version.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.revisions.git import GitError, Repository, entries, git

_GITLINK = "160000 "
# The user's own config is wanted for its filters (LFS) and for a partial clone's remote.
_BUT_NOT = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "index.sparse=false",
    "submodule.recurse=false",
)


def check_out(source: Repository, commit: str, target: Path) -> None:
    """With its submodules. Raises GitError."""
    target.mkdir(parents=True, exist_ok=True)
    own = target / ".git"

    def ask(*words: str) -> str:
        return _ask(source, target, *words)

    git(
        target, "init", "--template=", f"--object-format={ask('rev-parse', '--show-object-format')}"
    )
    common = target / ask("rev-parse", "--git-common-dir")
    (own / "objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
    if (common / "shallow").exists():
        shutil.copy(common / "shallow", own)
    ask("read-tree", "--reset", "-u", commit)
    git(target, "update-ref", "--no-deref", "HEAD", commit)
    tags = ask("for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    git(target, "update-ref", "--stdin", given=tags and f"{tags}\n")
    if origin := ask("config", "--default=", "remote.origin.url"):
        git(target, "config", "remote.origin.url", origin)

    names = dict(_declared_submodules(target))
    for path, wanted in _gitlinks(target):
        stores = [store / "modules" / names.get(path, path) for store in (source.git_dir, common)]
        places = [source.root / path / ".git", *stores]
        holders = (Repository(source.root / path, place) for place in places if place.exists())
        if holder := next((each for each in holders if _has(each, wanted, target)), None):
            check_out(holder, wanted, target / path)
        elif path in names:
            if not origin:  # a relative URL then starts from the repository itself
                git(target, "config", "remote.origin.url", source.root)
            git(target, "submodule", "-q", "update", "--init", "--recursive", "--", path)


def _ask(source: Repository, target: Path, *words: str) -> str:
    """The source's objects and config, with the target's files and index."""
    settings = (word for setting in _BUT_NOT for word in ("-c", setting))
    places = (f"--git-dir={source.git_dir}", f"--work-tree={target}")
    index = {"GIT_INDEX_FILE": str(target / ".git/index")}
    return git(target, *settings, *places, *words, env=index)


def _has(source: Repository, commit: str, target: Path) -> bool:
    with suppress(GitError):
        return _ask(source, target, "cat-file", "-t", commit) == "commit"
    return False


def _gitlinks(tree: Path) -> Iterator[tuple[str, str]]:
    for entry in entries(tree, "ls-files", "--stage"):
        if entry.startswith(_GITLINK):
            facts, _, path = entry.partition("\t")
            yield path, facts.split()[1]


def _declared_submodules(tree: Path) -> Iterator[tuple[str, str]]:
    """Paths and names."""
    if (tree / ".gitmodules").is_file():
        for entry in entries(tree, "config", "--file=.gitmodules", "--list"):
            key, _, path = entry.partition("\n")
            if key.startswith("submodule.") and key.endswith(".path"):
                yield path, key.removeprefix("submodule.").removesuffix(".path")
