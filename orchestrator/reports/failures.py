"""The failures of a result, each kind told once."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.analysis.result import Measurement, Result
from orchestrator.reports.sheet import Remark
from orchestrator.reports.wording import listed
from orchestrator.vocabulary import case_key, describe

# Addresses, sizes and errors differ from case to case. A signal or an exit status is another fault.
_FIGURE = re.compile(r"0x[0-9a-f]+|(?<!status )(?<!signal )(?<![\d.])\d[\d.,]*(e[-+]?\d+)?")


def failure_groups(result: Result) -> list[Sequence[Measurement]]:
    """The failed measurements, with those of one arm that failed in the same way together."""
    groups: dict[tuple[str, str, str], list[Measurement]] = {}
    for row in result.measurements:
        if row.status != "ok":
            groups.setdefault((row.arm, *_kind(row)), []).append(row)
    return list(groups.values())


def failure_remarks(result: Result) -> Iterator[Remark]:
    """Arms that failed in the same way on the same cases share one."""
    alike: dict[object, list[Measurement]] = {}
    for group in failure_groups(result):
        cases = frozenset(case_key(row.case) for row in group)
        alike.setdefault((_kind(group[0]), cases), []).extend(group)
    return (Remark(describe_failure(g), "failure", g[0].excerpt) for g in alike.values())


def describe_failure(group: Sequence[Measurement]) -> str:
    first = group[0]
    arms = listed(list(dict.fromkeys(row.shown_as for row in group)))
    cases = len({case_key(row.case) for row in group})
    where = describe(first.case) if cases == 1 else f"{cases:,} cases"
    subject = f"{arms} on {where}" if where else arms
    example = ", such as" if any(row.cause != first.cause for row in group) else ""
    return f"{subject}: {first.status}{example}: {first.cause}"


def _kind(row: Measurement) -> tuple[str, str]:
    return row.status, _FIGURE.sub("", row.cause or "")
