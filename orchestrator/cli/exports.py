"""`--export-json`, `--export-csv` and `--export-markdown`, of `ab` and `report`."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path

from orchestrator.analysis.source import Source
from orchestrator.cli.command import Parser
from orchestrator.errors import UsageError
from orchestrator.reports.hyperfine_files import RENDERERS, entries_of


def add_export_options(parser: Parser) -> None:
    for format in RENDERERS:
        text = "write the commands' times as hyperfine does; - is stdout"
        parser.add_argument(f"--export-{format}", metavar="FILE", help=text)


def export_files(flags: argparse.Namespace) -> dict[str, Path | None]:
    """By format; None is stdout. A place that cannot be written is refused before the measuring."""
    names = {own: name for own in RENDERERS if (name := getattr(flags, f"export_{own}"))}
    for format, path in ((own, Path(name)) for own, name in names.items() if name != "-"):
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UsageError(f"--export-{format}: {path} cannot be written.")
    return {format: None if name == "-" else Path(name) for format, name in names.items()}


def export(source: Source, files: Mapping[str, Path | None]) -> None:
    entries = entries_of(source) if files else []
    for format, path in files.items():
        if path is None:
            print(RENDERERS[format](entries), end="")
        else:
            path.write_text(RENDERERS[format](entries), encoding="utf-8")
