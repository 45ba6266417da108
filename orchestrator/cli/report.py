"""`orchestrator report`: tables from run directories and from other programs' files."""

from pathlib import Path

from orchestrator.analysis.matrix import build_matrix
from orchestrator.analysis.question import Question
from orchestrator.app.report import read_report
from orchestrator.cli.command import Exit, Parser, add_globs
from orchestrator.cli.exports import add_export_options, export, export_files
from orchestrator.cli.messages import warn
from orchestrator.reports.formats import FORMATS, SORTS, print_matrix, print_source, write_curves


def main(arguments: list[str]) -> Exit:
    flags = _parser().parse_intermixed_args(arguments)
    question = Question(flags.baseline, flags.pairs, tuple(flags.only), tuple(flags.skip))
    if files := export_files(flags):
        [source] = read_report(flags.paths, warn, question)
        export(source, files)
    elif flags.matrix or flags.model or flags.backend or flags.curves:
        [source] = read_report(flags.paths, warn, question)
        matrix = build_matrix(source.result, flags.model, flags.backend)
        if flags.curves:
            write_curves(source, matrix, flags.curves)
        if not flags.backend and flags.format not in ("json", "csv"):
            matrix = matrix.without_empty_columns()
        print_matrix(source, matrix, flags.format, flags.sort)
    else:
        apart = flags.format in ("table", "markdown")
        for index, source in enumerate(read_report(flags.paths, warn, question, apart=apart)):
            print(end="\n" * bool(index))
            print_source(source, flags.format, flags.sort)
    return Exit()


def _parser() -> Parser:
    parser = Parser(
        "orchestrator report",
        description="Tabulate run directories, and the output of llama-bench, hyperfine, Google "
        "Benchmark and other programs.",
    )
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a file, or a directory to search")
    add("--format", choices=FORMATS, default="table", help="default: table")
    add("--sort", choices=SORTS, default="config", help="time: the best arm of each case first")
    add("--baseline", metavar="ARM", help="compare the same measurements against this arm")
    add("--pairs", action="store_true", help="compare every arm with every other")
    add_globs(parser, "show")
    add("--matrix", action="store_true", help="a row per model and a column per backend")
    for flag, metavar, what in (
        ("--model", "PREFIX[=NAME]", "rows"),
        ("--backend", "BACKEND[=NAME]", "columns"),
    ):
        help_text = f"choose, order and rename the matrix's {what}; repeat it for each"
        add(flag, action="append", default=[], metavar=metavar, help=help_text)
    add(
        "--curves", type=Path, metavar="FILE", help="also draw the curves into a .png, .svg or .pdf"
    )
    add_export_options(parser)
    return parser
