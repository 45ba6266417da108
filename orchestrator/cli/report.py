"""`orchestrator report`: tables from run directories and from other programs' files."""

import argparse
from pathlib import Path

from orchestrator.analysis.matrix import build_matrix
from orchestrator.cli.messages import warn
from orchestrator.errors import ExitStatus
from orchestrator.readers import merge, read_parts
from orchestrator.reports.formats import FORMATS, SORTS, print_matrix, print_source


def main(arguments: list[str]) -> int:
    flags = _parser().parse_intermixed_args(arguments)
    parts = read_parts(flags.paths, warn)
    for part in parts:
        if not part.is_finished:
            warn(f"{part.path} is not finished; `orchestrator resume` carries on with it.")
    if flags.matrix or flags.model or flags.backend:
        source = merge(parts)
        matrix = build_matrix(source.result, flags.model, flags.backend)
        print_matrix(source, matrix, flags.format, flags.sort)
    elif flags.format in ("table", "markdown"):
        for index, part in enumerate(parts):
            print(end="\n" * bool(index))
            print_source(part, flags.format, flags.sort)
    else:
        print_source(merge(parts), flags.format, flags.sort)
    return ExitStatus.FINISHED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "orchestrator report",
        description="Tabulate run directories, and the output of llama-bench, test-backend-ops, "
        "kernel_explorer and hyperfine.",
    )
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a file, or a directory to search")
    add("--format", choices=FORMATS, default="table", help="default: table")
    add("--sort", choices=SORTS, default="config", help="time: the best arm of each case first")
    add("--matrix", action="store_true", help="a row per model and a column per backend")
    for flag, metavar, what in (
        ("--model", "PREFIX[=NAME]", "rows"),
        ("--backend", "BACKEND[=NAME]", "columns"),
    ):
        help_text = f"choose, order and rename the matrix's {what}; repeat it for each"
        add(flag, action="append", default=[], metavar=metavar, help=help_text)
    return parser
