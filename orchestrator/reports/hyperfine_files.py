"""A run of commands as the files that hyperfine 1.x exports, for the scripts that read those."""

import json
import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from statistics import fmean, median, stdev
from typing import Any

from orchestrator.analysis.source import Source
from orchestrator.errors import UsageError
from orchestrator.journal.records import Job
from orchestrator.reports.sheet import one_line
from orchestrator.reports.spreadsheet import records_as_csv
from orchestrator.spec.metrics import EXIT_CODE
from orchestrator.vocabulary import Params, case_key, spell

Entry = dict[str, Any]
_SUMMARY = ("command", "mean", "stddev", "median", "user", "system", "min", "max")


def entries_of(source: Source) -> list[Entry]:
    """One for each case and arm that worked."""
    if len(source.runs) != 1 or any("argv" not in a.settings for a in source.runs[0].manifest.arms):
        raise UsageError("hyperfine's files are for one run of commands. Use --format instead.")
    [run] = source.runs
    titles = {name: _title(name, own) for name, own in source.config["backends"].items()}
    jobs: dict[tuple[str, str], list[Job]] = {}
    for job in (job for job in run.jobs() if job.status == "ok"):
        jobs.setdefault((case_key(job.case), job.arm), []).append(job)
    return [
        _entry(titles[arm.backend], case.case.params | arm.varied, jobs[key, arm.name])
        for key, case in run.tally.cases.items()
        for arm in run.manifest.arms
        if (key, arm.name) in jobs and arm.name not in case.retired
    ]


def _title(name: str, backend: Mapping[str, Any]) -> str:
    """The name that it was given, or else its command."""
    label, argv = str(backend.get("label") or name), backend.get("argv")
    return argv if isinstance(argv, str) and label.replace(".", "_") != name else label


def _entry(title: str, values: Params, jobs: list[Job]) -> Entry:
    parameters = {name: spell(value) for name, value in values.items()}
    command = re.sub(r"\{(\w+)\}", lambda found: parameters.get(found[1], found[0]), title)
    if unused := [f"{k} = {text}" for k, text in parameters.items() if f"{{{k}}}" not in title]:
        command += f" ({', '.join(unused)})"
    times = [sample for job in jobs for sample in job.samples]
    return {
        "command": command,
        "mean": fmean(times),
        "stddev": stdev(times) if len(times) > 1 else None,
        "median": median(times),
        "user": fmean(each for job in jobs for each in job.series.get("user_seconds", [0])),
        "system": fmean(each for job in jobs for each in job.series.get("system_seconds", [0])),
        "min": min(times),
        "max": max(times),
        "times": times,
        "exit_codes": [code for job in jobs for code in _exit_codes(job)],
    } | ({"parameters": parameters} if parameters else {})


def _exit_codes(job: Job) -> list[int]:
    """After a signal, as a shell has it."""
    codes = job.series.get(EXIT_CODE) or [0] * len(job.samples)
    return [int(code if code >= 0 else 128 - code) for code in codes]


def _as_json(entries: list[Entry]) -> str:
    return json.dumps({"results": entries}, indent=2, ensure_ascii=False) + "\n"


def _as_csv(entries: list[Entry]) -> str:
    return records_as_csv(
        {key: entry[key] for key in _SUMMARY}
        | {"stddev": entry["stddev"] or 0}
        | {f"parameter_{name}": _cell(text) for name, text in entry.get("parameters", {}).items()}
        for entry in entries
    )


def _cell(text: str) -> object:
    """A negative number is no formula."""
    return Decimal(text) if re.fullmatch(r"-\d+(?:\.\d+)?", text) else text


def _as_markdown(entries: list[Entry]) -> str:
    unit, factor, digits = ("s", 1, 3) if entries and entries[0]["mean"] >= 1 else ("ms", 1e3, 1)
    lines = [
        f"| Command | Mean [{unit}] | Min [{unit}] | Max [{unit}] | Relative |",
        "|:---|---:|---:|---:|---:|",
    ]
    fastest = min(entries, key=lambda entry: entry["mean"], default={})
    for entry in entries:
        mean, stddev, low, high = (
            f"{(entry[key] or 0) * factor:.{digits}f}" for key in ("mean", "stddev", "min", "max")
        )
        mean += f" ± {stddev}" * (entry["stddev"] is not None)
        cells = _code(entry["command"]), mean, low, high, _relative(entry, fastest)
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def _relative(entry: Entry, fastest: Entry) -> str:
    ratio = entry["mean"] / fastest["mean"]
    if entry is fastest or None in (entry["stddev"], fastest["stddev"]):
        return f"{ratio:.2f}"
    spread = ratio * math.hypot(*(each["stddev"] / each["mean"] for each in (entry, fastest)))
    return f"{ratio:.2f} ± {spread:.2f}"


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    gap = " " * (len(fence) > 1)
    return fence + gap + one_line(text).replace("|", r"\|") + gap + fence


RENDERERS: dict[str, Callable[[list[Entry]], str]] = {
    "json": _as_json,
    "csv": _as_csv,
    "markdown": _as_markdown,
}
