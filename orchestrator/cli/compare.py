"""`orchestrator compare`: two runs side by side, with what changed on the machine."""

import argparse
import math
from pathlib import Path

from orchestrator.app.compare import compare
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.messages import warn
from orchestrator.errors import ExitStatus, UsageError
from orchestrator.journal.naming import OUTPUTS
from orchestrator.reports.formats import FORMATS, print_comparison
from orchestrator.reports.run_list import print_runs

_USUAL_THRESHOLD = 0.05


def main(arguments: list[str]) -> Exit:
    words = ["--strict" if word == "--gate=strict" else word for word in arguments]  # as in `ab`
    flags = _parser().parse_intermixed_args(words)
    is_gated = flags.gate or flags.strict or flags.threshold is not None
    if flags.before is None and not is_gated:
        print_runs(OUTPUTS, flags.format, warn)
        return Exit()
    if flags.after is None:
        raise UsageError("compare needs BEFORE and AFTER. With no arguments it lists stored runs.")
    threshold = _USUAL_THRESHOLD if flags.threshold is None else flags.threshold
    compared = compare((flags.before, flags.after), threshold, flags.strict, warn)
    print_comparison(compared.sides, flags.format)
    if not is_gated:
        return Exit()
    failures = compared.gate_failures
    for failure in failures:
        warn(f"gate: {failure}")
    if not failures:
        warn(f"gate: passed, with no loss beyond {100 * threshold:g}%.")
    return Exit(ExitStatus.GATE_FAILED if failures else ExitStatus.FINISHED, is_gated=True)


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 <= share < (math.inf if text.endswith("%") else 1):
        raise argparse.ArgumentTypeError(f"write 5% or 0.05 for five percent, not {text!r}")
    return share


def _parser() -> Parser:
    parser = Parser(
        "orchestrator compare",
        description="Show what changed between two runs, or any two paths that `report` reads. "
        "With no arguments, list the runs stored under outputs/.",
    )
    add = parser.add_argument
    add("before", nargs="?", type=Path, metavar="BEFORE")
    add("after", nargs="?", type=Path, metavar="AFTER")
    add("--format", choices=FORMATS, default="table", help="default: table")
    add("--gate", action="store_true", help="exit 3 on a new failure or a loss over the threshold")
    add("--threshold", type=_share, metavar="LOSS", help="5%% by default; implies --gate")
    add("--strict", action="store_true", help="also fail unless each interval excludes such a loss")
    return parser
