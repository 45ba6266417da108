"""`orchestrator export`: two arms of a run, as the four files that `abba` reads."""

import shlex
from pathlib import Path

from orchestrator.app.export import export
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.messages import warn


def main(arguments: list[str]) -> Exit:
    parser = Parser(
        "orchestrator export",
        description="Write a1.json, b1.json, b2.json and a2.json for each case of a run, and print "
        "the `abba` command that reads them.",
    )
    parser.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    parser.add_argument("out", nargs="?", type=Path, metavar="OUT", help="default: RUN_DIR/abba")
    parser.add_argument("--arm", help="B, where the run has several arms beside the baseline")
    flags = parser.parse_args(arguments)
    for paths in export(flags.run_dir, flags.out, flags.arm, warn):
        print(shlex.join(["orchestrator", "abba", *map(str, paths)]))
    return Exit()
