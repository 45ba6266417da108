"""The files in a run's `logs` folder, which are numbered in the order of their processes."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from orchestrator.redaction import Redactor
from orchestrator.runners.files import log_stem
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case


class Logs:
    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self._folder, self._redactor = folder, redactor
        self._count = len(list(folder.glob("*.command.txt")))

    def start(self, case: Case, arm: Arm, argv: Sequence[str]) -> Path:
        """Writes down a command. Returns the path of its other files, without their endings."""
        self._count += 1
        self._folder.mkdir(exist_ok=True)
        log = self._folder / f"{self._count:05}-{log_stem(case.model or '', arm.name)}"
        line = shlex.join(self._redactor.tree(list(argv)))
        Path(f"{log}.command.txt").write_text(line + "\n", encoding="utf-8")
        return log
