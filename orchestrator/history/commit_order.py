"""The order of commits, as far as the repositories at hand know them."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from orchestrator.revisions.git import GitError, git


class KnownCommit(NamedTuple):
    depth: int
    """Along first parents."""
    time: datetime
    """Never before its parent's, whatever the clocks said."""
    subject: str
    before: str | None
    """The nearest of its first parents that was measured."""


class CommitOrder:
    def __init__(self, measured: Collection[str], folders: Iterable[Path]) -> None:
        self.known: dict[str, KnownCommit] = {}
        for folder in folders:
            if unknown := {commit for commit in measured if commit not in self.known}:
                with suppress(GitError):
                    own = _walk(folder, set(measured))
                    self.known |= own if unknown & own.keys() else {}

    def side_branches(self, commits: Iterable[str]) -> set[str]:
        """Those off the line of first parents that holds the most of them, or else the newest."""
        known = {commit for commit in commits if commit in self.known}
        counts: dict[str | None, int] = {None: 0}
        for name, commit in sorted(self.known.items(), key=lambda item: item[1].depth):
            counts[name] = counts.get(commit.before, 0) + (name in known)
        tip = max(known, key=lambda name: (counts[name], self.known[name].time, name), default=None)
        while tip is not None:
            known.discard(tip)
            tip = self.known[tip].before
        return known

    def between(self, earlier: str | None, later: str | None) -> int | None:
        """How many commits lie between two on one line."""
        if earlier not in self.known or later not in self.known or not (earlier and later):
            return None
        return max(self.known[later].depth - self.known[earlier].depth - 1, 0)


def _walk(folder: Path, measured: set[str]) -> dict[str, KnownCommit]:
    options = ("--first-parent", "--topo-order", "--reverse", "--no-show-signature")
    wanted = ("--format=%H%x09%P%x09%ct%x09%s", "-z", "--ignore-missing", "--stdin")
    hashes = "".join(f"{name}\n" for name in measured if name.isalnum())
    commits: dict[str, KnownCommit] = {}
    for entry in git(folder, "log", *options, *wanted, given=hashes).split("\0")[:-1]:
        name, parents, seconds, subject = entry.split("\t", 3)
        parent, time = parents.partition(" ")[0], datetime.fromtimestamp(int(seconds), UTC)
        subject = subject.encode(errors="replace").decode()
        if above := commits.get(parent):
            before = parent if parent in measured else above.before
            commits[name] = KnownCommit(above.depth + 1, max(time, above.time), subject, before)
        else:
            commits[name] = KnownCommit(0, time, subject, None)
    return {name: commit for name, commit in commits.items() if name in measured}
