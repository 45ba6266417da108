"""The runs that are stored below a directory."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.journal.run_directory import RunDirectory
from orchestrator.readers.sources import find_stored
from orchestrator.reports.formats import print_json, print_text
from orchestrator.reports.sheet import Cell, Grid, Header, Remark
from orchestrator.reports.spreadsheet import records_as_csv


def print_runs(root: Path, format: str, on_skip: Callable[[str], None]) -> None:
    if format == "html":
        raise UsageError("--format html needs BEFORE and AFTER. The list of runs has the others.")
    runs = sorted(_describe_runs(root, on_skip), key=lambda run: run["created"])
    if format == "json":
        print_json({"runs": runs})
    elif format == "csv":
        sys.stdout.write(records_as_csv(runs))
    elif not runs:
        print(f"No runs are stored under {root}/. Run a sweep, or give two paths to compare.")
    else:
        headers = [Header("path"), Header("name"), Header("started")]
        headers += [Header("cases", is_number=True), Header("arms", is_number=True)]
        headers.append(Header("metrics"))
        rows = [
            [
                run["path"],
                run["name"],
                run["created"][:16].replace("T", " "),
                run["cases"],
                run["arms"],
                run["metrics"],
            ]
            for run in runs
        ]
        grid = Grid(headers, [("", [[Cell(str(value)) for value in row] for row in rows])])
        hint = Remark("`orchestrator compare BEFORE AFTER` takes two of these paths.", "legend")
        print_text([grid, hint], format)


def _describe_runs(root: Path, on_skip: Callable[[str], None]) -> Iterator[dict[str, Any]]:
    """From the manifests alone, which is quick however long the journals are."""
    for path in find_stored(root):
        files = [*path.glob("manifest.json")] or sorted(path.rglob("manifest.json"))
        try:
            manifests = [RunDirectory(file.parent).read_manifest() for file in files]
        except UsageError as error:
            on_skip(f"skipped {error}")
            continue
        if manifests:
            yield {
                "path": str(path),
                "name": ", ".join(dict.fromkeys(manifest.name for manifest in manifests)),
                "created": min(m.created for m in manifests)
                .astimezone()
                .isoformat("T", "microseconds"),
                "cases": len({case.key for manifest in manifests for case in manifest.cases}),
                "arms": len({arm.name for manifest in manifests for arm in manifest.arms}),
                "metrics": ", ".join(dict.fromkeys(name for m in manifests for name in m.judged)),
            }
