"""The failures of a result, each kind told once."""

import re
from collections.abc import Sequence

from orchestrator.analysis.result import Measurement, Result
from orchestrator.vocabulary import describe

_ADDRESS = re.compile(r"0x[0-9a-f]+")


def failure_groups(result: Result) -> list[Sequence[Measurement]]:
    """The failed measurements, with those that failed in the same way together."""
    groups: dict[tuple[str, str, str], list[Measurement]] = {}
    for row in result.measurements:
        if row.status != "ok":
            kind = row.arm, row.status, _ADDRESS.sub("", row.cause or "")
            groups.setdefault(kind, []).append(row)
    return list(groups.values())


def describe_failure(group: Sequence[Measurement]) -> str:
    first = group[0]
    where = describe(first.case) if len(group) == 1 else f"{len(group)} cases"
    subject = f"{first.label or first.arm} on {where}" if where else first.label or first.arm
    return f"{subject}: {first.status}: {first.cause}"
