"""Refusing a command that would run one and the same program at every revision."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.runners.command.programs import files_of
from orchestrator.spec.revisions import CheckoutOrigin


def refuse_own_copy(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path, origin: CheckoutOrigin, where: str
) -> None:
    """Only where the checkout has its own. A script may be a harness that all revisions share."""
    for path, is_run in files_of(argv, env, cwd).items():
        if not is_run or not path.is_absolute() or path.is_relative_to(origin.tree):
            continue
        twin = origin.find(str(path)) or path
        if twin.is_relative_to(origin.tree) and not _is_script(path):
            what, advice = "your own copy", ""
        elif not any(str(path) in word for word in argv):
            twin, what = cwd / path.name, "the one on your PATH"
            advice = " If you mean that one, write its whole path."
        else:
            continue
        if shutil.which(twin):
            raise UsageError(
                f"{where}: every revision would run {path}, {what}. For the revision's, write "
                f"./{os.path.relpath(twin, cwd)}.{advice}"
            )


def _is_script(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(2) == b"#!"
    return False
