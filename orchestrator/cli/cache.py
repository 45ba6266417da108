"""`orchestrator cache`: the checkouts and builds of revisions."""

import sys
from pathlib import Path
from typing import Any

from orchestrator.app.cache import cached_builds, remove_builds
from orchestrator.cli.command import Exit, Parser
from orchestrator.cli.messages import say
from orchestrator.errors import UsageError
from orchestrator.reports.formats import print_json, print_text
from orchestrator.reports.formatting import fact
from orchestrator.reports.sheet import Cell, Grid, Header, Remark
from orchestrator.reports.spreadsheet import records_as_csv
from orchestrator.revisions.cache import cache_root
from orchestrator.vocabulary import counted, short_commit


def main(arguments: list[str]) -> Exit:
    flags = _parser().parse_intermixed_args(arguments)
    is_chosen = bool(flags.names or flags.all or flags.unused is not None)
    if is_chosen != (flags.action == "remove") or (flags.names and flags.all):
        raise UsageError("write `cache remove` with ids or commits, with --unused DAYS, or --all.")
    if not (flags.unused or 0) >= 0:
        raise UsageError("--unused: give a number of days.")
    builds = remove_builds(flags.names, flags.unused or 0, say) if is_chosen else cached_builds()
    total = f"{counted(len(builds), 'build')}, {_size(sum(build['bytes'] for build in builds))}"
    if flags.format == "json":
        print_json({"builds": builds})
    elif flags.format == "csv":
        sys.stdout.write(records_as_csv(builds))
    elif is_chosen:
        print(f"Removed {total}.")
    else:
        summary = Remark(f"{total} in {cache_root()}", "legend")
        print_text([*[_grid(builds)] * bool(builds), summary], flags.format)
    return Exit()


def _grid(builds: list[dict[str, Any]]) -> Grid:
    headers = [Header("build"), *map(Header, ("id", "repository", "commit", "state", "last used"))]
    rows = [
        [
            build["build"] or "(none)",
            build["id"][:8],
            Path(build["repo"] or "").name,
            short_commit(build["commit"] or "", build["changes"]),
            build["state"],
            build["used"][:16].replace("T", " "),
            _size(build["bytes"]),
        ]
        for build in builds
    ]
    cells = [list(map(Cell, row)) for row in rows]
    return Grid([*headers, Header("size", is_number=True)], [("", cells)])


def _size(count: int) -> str:
    return fact("size_bytes", count, digits=3)


def _parser() -> Parser:
    parser = Parser(
        "orchestrator cache",
        description="List or remove the checkouts and builds of revisions. One in use stays.",
    )
    add = parser.add_argument
    add("action", nargs="?", choices=("list", "remove"), default="list")
    add("names", nargs="*", default=[], metavar="ID", help="the start of an id or of a commit")
    add("--unused", type=float, metavar="DAYS", help="remove those not used for this long")
    add("--all", action="store_true", help="remove them all")
    add("--format", choices=("table", "markdown", "json", "csv"), default="table")
    return parser
