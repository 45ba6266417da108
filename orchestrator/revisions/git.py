"""Asking git about a repository."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from orchestrator.errors import UsageError

# Set for hooks and for `git rebase --exec`. They would turn every command on that repository.
_OF_THE_CALLER = (
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
)


class GitError(UsageError):
    pass


def neutral_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _OF_THE_CALLER}


def git(
    directory: Path, *words: str | Path, env: Mapping[str, str] | None = None, given: str = ""
) -> str:
    """Its output, without the last line break. `given` is its input."""
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", "--literal-pathspecs", "-C", directory, *words],
            env=neutral_environment() | {"GIT_TERMINAL_PROMPT": "0", **(env or {})},
            input=os.fsencode(given),
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise GitError(said or f"git ended with exit status {done.returncode}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def entries(directory: Path, *words: str) -> list[str]:
    """The output of a command that takes -z."""
    return git(directory, *words, "-z").split("\0")[:-1]


@dataclass(frozen=True)
class Repository:
    root: Path
    git_dir: Path

    @classmethod
    def holding(cls, directory: Path) -> Self:
        """Raises GitError if there is none."""
        answer = git(directory, "rev-parse", "--is-inside-work-tree", "--absolute-git-dir")
        has_tree, _, git_dir = answer.partition("\n")
        root = git(directory, "rev-parse", "--show-toplevel") if has_tree == "true" else git_dir
        return cls(Path(root).resolve(), Path(git_dir).resolve())

    @property
    def is_bare(self) -> bool:
        return self.root == self.git_dir

    def commit_of(self, rev: str) -> str:
        """Its full hash. Raises GitError."""
        try:
            # In two steps, since a suffix would become part of the pattern in `:/pattern`.
            named = git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", rev)
            if not named.startswith("^"):
                return git(self.root, "rev-parse", "--verify", "--quiet", f"{named}^{{commit}}")
        except GitError:
            pass
        raise GitError(f"{self.root} has no commit '{rev}'")

    def time_of(self, commit: str) -> datetime:
        seconds = git(self.root, "rev-list", "-1", "--timestamp", commit, "--").split()[0]
        return datetime.fromtimestamp(int(seconds), UTC)

    def names(self) -> list[str]:
        """Of its branches and tags."""
        return git(self.root, "for-each-ref", "--format=%(refname:short)").split()
