"""`orchestrator history`: results over commits or time, with change points."""

from pathlib import Path

from orchestrator.cli.command import Exit, Parser, add_globs
from orchestrator.cli.messages import warn
from orchestrator.errors import UsageError
from orchestrator.journal.naming import OUTPUTS
from orchestrator.reports.formats import FORMATS

_MOST_POINTS = 2000


def main(arguments: list[str]) -> Exit:
    flags = _parser().parse_intermixed_args(arguments)
    for name, low, high in (("last", 2, _MOST_POINTS), ("alpha", 1e-9, 0.5), ("margin", 0, 0.99)):
        if not low <= getattr(flags, name) <= high:
            raise UsageError(f"--{name}: give a number from {low:g} to {high:g}.")

    from orchestrator.app.history import Choice, read_history  # SciPy is slow to import
    from orchestrator.history.summary import Options
    from orchestrator.reports.history import print_history

    choice = Choice(
        flags.paths or [str(OUTPUTS)],
        flags.experiment,
        flags.per,
        flags.only,
        flags.skip,
        flags.metric,
        flags.repo,
    )
    options = Options(flags.over, flags.last, flags.alpha, flags.margin)
    print_history(read_history(choice, options, warn), flags.format)
    return Exit()


def _parser() -> Parser:
    parser = Parser(
        "orchestrator history",
        description="Follow each case over commits or time, and find where its speed changed.",
    )
    add = parser.add_argument
    text = "a folder to search for runs, or an MLflow store's file or URI (default: outputs)"
    add("paths", nargs="*", metavar="PATH", help=text)
    add("--format", choices=FORMATS, default="table", help="default: table")
    add("--over", choices=("commits", "time"), help="default: commits, where the runs have them")
    text = "what makes a machine; hardware suits CI hosts, whose names change (default: host)"
    add("--per", choices=("host", "hardware"), default="host", help=text)
    add_globs(parser, "show")
    add("--metric", action="append", default=[], metavar="NAME", help="show only these metrics")
    add("--last", type=int, default=500, metavar="N", help="points of a series (default: 500)")
    add("--alpha", type=float, default=0.05, help="chance of any false change (default: 0.05)")
    add("--margin", type=float, default=0.02, help="change that counts as none (default: 0.02)")
    add("--repo", type=Path, metavar="DIR", help="the repository that orders the commits")
    add("--experiment", metavar="NAME", help="of an MLflow store (default: all)")
    return parser
