"""Two runs side by side, and whether the later one passes a gate."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.analysis.before_after import BeforeAfter, before_after
from orchestrator.analysis.gate import gate_failures, hidden_failures
from orchestrator.analysis.source import Source
from orchestrator.readers import read_sources


@dataclass(frozen=True)
class Compared:
    sides: BeforeAfter
    gate_failures: list[str]


def compare(
    paths: tuple[Path, Path], threshold: float, strict: bool, warn: Callable[[str], None]
) -> Compared:
    before, after = read_sources(list(paths), warn)
    compared = before_after(before, after, threshold)
    failures = gate_failures(compared.result, strict=strict, threshold=threshold)
    if compared.is_disjoint:
        failures.append("The two sides have no row in common.")
    if hidden := hidden_failures(after.result):
        failures += hidden if _failing_arms(after) - _failing_arms(before) or not after.runs else []
    failures += [
        f"{source.path} is not finished, so rows may be unchecked. Run `orchestrator resume` on it."
        for source in (before, after)
        if not source.is_finished
    ]
    return Compared(compared, failures)


def _failing_arms(source: Source) -> set[str]:
    return {job.arm for run in source.runs for job in run.jobs() if job.status != "ok"}
