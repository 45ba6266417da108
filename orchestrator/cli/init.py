"""`orchestrator init`: write a sweep that works, to start from."""

import shlex
from pathlib import Path

from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.messages import warn
from orchestrator.spec.kinds import all_kinds


def main(arguments: list[str]) -> Exit:
    parser = Parser(
        "orchestrator init",
        description="Write a sweep that works, with its sources and a schema for your editor. No "
        "file is ever overwritten.",
    )
    kinds = ", ".join(sorted(all_kinds()))
    parser.add_argument("kind", nargs="?", metavar="KIND", help=f"what it times: {kinds}")
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default="benchmarks",
        metavar="DIR",
        help="default: benchmarks",
    )
    flags = parser.parse_args(arguments)
    if flags.kind is None:
        parser.error(f"say what the sweep is to time: {kinds}.")

    from orchestrator.app.init import init

    for path in init(flags.kind, flags.folder, warn):
        print(f"Wrote {path}")
    command = ["orchestrator", "-cd", str(flags.folder), f"+sweep={flags.kind}"]
    print(f"To run it: {shlex.join(command)}")
    return Exit()
