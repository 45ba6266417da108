"""Several sources as one."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.analysis.result import Note, Result
from orchestrator.analysis.source import Source
from orchestrator.vocabulary import case_key


def merge(parts: Sequence[Source], path: Path | None = None) -> Source:
    """Where parts have rows of the same case and arm, each part's arms gain its name."""
    if len(parts) == 1:
        return parts[0]
    identities = [{(case_key(m.case), m.arm) for m in part.result.measurements} for part in parts]
    counts = Counter(identity for own in identities for identity in own)
    results = [
        _renamed(part.result, label)
        if any(counts[identity] > 1 for identity in own)
        else part.result
        for part, own, label in zip(parts, identities, _labels(parts), strict=True)
    ]
    notes = [
        Note(kind=note.kind, text=f"{label}: {note.text}")
        for part, label in zip(parts, _labels(parts), strict=True)
        for note in part.result.notes
    ]
    margins = {result.margin for result in results}
    return Source(
        id=joint_id(part.id for part in parts),
        path=path or parts[0].path,
        result=Result(
            name=", ".join(dict.fromkeys(result.name for result in results)),
            margin=margins.pop() if len(margins) == 1 else None,
            measurements=[row for result in results for row in result.measurements],
            comparisons=[row for result in results for row in result.comparisons],
            notes=notes,
        ),
        system=common(part.system for part in parts),
        systems=tuple(own for part in parts for own in part.systems or [part.system]),
        config=common(part.config for part in parts),
        runs=tuple(run for part in parts for run in part.runs),
        is_finished=all(part.is_finished for part in parts),
    )


def joint_id(ids: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(sorted(ids)).encode()).hexdigest()[:32]


def common(mappings: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The entries on which all agree."""
    remaining = iter(mappings)
    shared = dict(next(remaining, {}))
    for other in remaining:
        shared = {key: value for key, value in shared.items() if other.get(key) == value}
    return shared


def _labels(parts: Sequence[Source]) -> list[str]:
    names = [part.path.name for part in parts]
    return names if len(set(names)) == len(names) else [str(part.path) for part in parts]


def _renamed(result: Result, label: str) -> Result:
    def name(arm: str) -> str:
        return f"{arm} ({label})"

    measurements = [
        row.model_copy(update={"arm": name(row.arm), "label": row.label and name(row.label)})
        for row in result.measurements
    ]
    comparisons = [
        row.model_copy(update={"arm": name(row.arm), "baseline": name(row.baseline)})
        for row in result.comparisons
    ]
    return result.model_copy(update={"measurements": measurements, "comparisons": comparisons})
