"""Two runs side by side, and whether the later one passes a gate."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.analysis.before_after import BeforeAfter, before_after
from orchestrator.analysis.gate import gate_failures, hidden_failures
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
    known = {*map(_arm_of, hidden_failures(before.result))}
    failures += [text for text in hidden_failures(after.result) if _arm_of(text) not in known]
    failures += [
        f"{source.path} is not finished, so rows may be unchecked. Run `orchestrator resume` on it."
        for source in (before, after)
        if not source.is_finished
    ]
    return Compared(compared, failures)


def _arm_of(hidden_failure: str) -> str:
    return hidden_failure.partition(" failed ")[0]
