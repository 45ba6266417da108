"""A bracket from four saved arms."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.analysis.bracket import Arms, Bracket, SavedArm, bracket
from orchestrator.errors import UsageError
from orchestrator.readers.document import Document
from orchestrator.readers.foreign import naming
from orchestrator.readers.programs import abba_arm


def abba(paths: Sequence[Path], out: Path | None = None) -> Bracket:
    result = bracket(Arms(*map(_read, paths)))
    if out is not None:
        _write(out, result.model_dump_json(indent=2) + "\n")
    return result


def _read(path: Path) -> SavedArm:
    with naming(path):
        return abba_arm.parse(Document.load(path))


def _write(path: Path, text: str) -> None:
    with naming(path):
        if path.is_file() and "gpu_seconds_samples" in Document.load(path).json_object:
            raise UsageError("is an arm file, which OUT would overwrite. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
