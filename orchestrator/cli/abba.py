"""`orchestrator abba`: a bracket from four saved arms."""

from pathlib import Path

from orchestrator.analysis.bracket import Arms
from orchestrator.app.abba import abba
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.messages import warn
from orchestrator.reports.terminal import make_console, print_result


def main(arguments: list[str]) -> Exit:
    parser = Parser(
        "orchestrator abba",
        description="Compare a candidate (B) with a baseline (A), from four arm files in the order "
        "in which they ran. The JSON goes to OUT or stdout, and a table to stderr.",
    )
    for name in Arms._fields:
        parser.add_argument(name, type=Path, metavar=name.upper())
    parser.add_argument("out", nargs="?", type=Path, metavar="OUT")
    flags = parser.parse_args(arguments)
    paths = [getattr(flags, name) for name in Arms._fields]
    result = abba(paths, flags.out)
    if flags.out is None:
        print(result.model_dump_json(indent=2))
    print_result(make_console(stderr=True), result)
    for key, sides in result.tuning.items():
        warn(f"Tuning differs: {key} {sides['baseline']} → {sides['candidate']}")
    return Exit()
