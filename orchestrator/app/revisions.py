"""Putting a config's backends at revisions."""

from collections.abc import Sequence
from typing import Any

from orchestrator.errors import UsageError


def commands_at(
    config: dict[str, Any], revs: Sequence[str], build: str | None, repo: str | None
) -> dict[str, Any]:
    """`ab`'s config with each command at each revision. A lone one is shown by the revision."""
    if not revs:
        if build or repo:
            raise UsageError("--build and --repo need --rev. The working tree is `--rev .`.")
        return config
    backends = config["backends"]
    own: dict[str, Any] = {"repo": repo or ".", "build": build}
    if len(backends) == 1:
        own["label"] = "{rev}"
    return config | {
        "backends": {name: backend | own for name, backend in backends.items()},
        "vary": config["vary"] | {"rev": list(revs)},
    }
