"""`orchestrator abba`: a bracket from four saved arms."""

import argparse
from pathlib import Path

from orchestrator.analysis.bracket import Arms, SavedArm, bracket
from orchestrator.cli.messages import warn
from orchestrator.errors import ExitStatus, UsageError
from orchestrator.readers import abba_arm
from orchestrator.readers.document import Document
from orchestrator.readers.foreign import naming
from orchestrator.reports.terminal import make_console, print_result


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "orchestrator abba",
        description="Compare a candidate (B) with a baseline (A), from four arm files in the order "
        "in which they ran. The JSON goes to OUT or stdout, and a table to stderr.",
    )
    for name in Arms._fields:
        parser.add_argument(name, type=Path, metavar=name.upper())
    parser.add_argument("out", nargs="?", type=Path, metavar="OUT")
    flags = parser.parse_args(arguments)
    paths = [getattr(flags, name) for name in Arms._fields]
    result = bracket(Arms(*map(_read, paths)))
    text = result.model_dump_json(indent=2) + "\n"
    if flags.out is None:
        print(text, end="")
    else:
        _write(flags.out, text)
    print_result(make_console(stderr=True), result)
    for key, sides in result.tuning.items():
        warn(f"Tuning differs: {key} {sides['baseline']} → {sides['candidate']}")
    return ExitStatus.FINISHED


def _read(path: Path) -> SavedArm:
    with naming(path):
        return abba_arm.parse(Document.load(path))


def _write(path: Path, text: str) -> None:
    with naming(path):
        if path.is_file() and "gpu_seconds_samples" in Document.load(path).json_object:
            raise UsageError("is an arm file, which OUT would overwrite. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
