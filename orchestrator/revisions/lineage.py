"""The line of commits from one to a later one."""

from typing import Any

from orchestrator.errors import UsageError
from orchestrator.revisions.git import Repository, git

MOST_COMMITS = 100_000
_FIELDS = {
    "hash": "%H",
    "short": "%h",
    "parents": "%P",
    "author": "%an",
    "date": "%cs",
    "subject": "%s",
}
_LONGEST_TEXT = 200


def lineage(repository: Repository, old: str, new: str) -> list[dict[str, Any]]:
    """From `old` to `new`, by first parents; but through a merge's side if only that has `old`."""
    later = _described(repository, f"-{MOST_COMMITS + 1}", "--ancestry-path", f"{old}..{new}")
    if len(later) > MOST_COMMITS:
        raise UsageError(
            f"over {MOST_COMMITS:,} commits lie between GOOD and BAD, with those of merged "
            "branches. Compare a few releases with `ab --rev`, and bisect between two of them."
        )
    if new not in later:
        raise UsageError(_why_not(repository, old, new))
    commits = later | _described(repository, "-1", old)
    line = [commits[new]]
    while line[-1]["hash"] != old:
        line.append(next(commits[each] for each in line[-1]["parents"] if each in commits))
    return line[::-1]


def _described(repository: Repository, *which: str) -> dict[str, dict[str, Any]]:
    form = f"--format={'%x00'.join(_FIELDS.values())}"
    output = git(repository.root, "rev-list", "--encoding=UTF-8", "--abbrev=8", form, *which, "--")
    commits = {}
    for line in (line for line in output.split("\n") if "\0" in line):  # the others are headers
        own = dict(zip(_FIELDS, line.encode(errors="replace").decode().split("\0"), strict=True))
        texts = {key: text[:_LONGEST_TEXT] for key, text in own.items()}
        commits[own["hash"]] = texts | {"parents": own["parents"].split()}
    return commits


def _why_not(repository: Repository, old: str, new: str) -> str:
    if old == new:
        return "GOOD and BAD are the same commit."
    if not git(repository.root, "rev-list", "-1", f"{old}..{new}", "--"):
        return "GOOD is later than BAD. Give the older commit first: a gain is found too."
    if (repository.git_dir / "shallow").exists():
        return "the clone is shallow, and has no way from GOOD to BAD. `git fetch --unshallow`."
    return "GOOD is not an ancestor of BAD. `git merge-base GOOD BAD` prints one that is."
