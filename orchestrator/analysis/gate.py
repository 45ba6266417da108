"""Whether a result should fail a CI job."""

from collections.abc import Iterator

from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.vocabulary import case_key, describe

# 15.2 / 16 is a loss of 5% exactly, whatever binary fractions make of it.
_ROUNDING = 1e-9


def gate_failures(result: Result, *, strict: bool, threshold: float) -> list[str]:
    """A sentence for each reason to fail. `threshold` is the largest unpaired loss that passes."""
    rows = {_key(row): row for row in result.measurements}
    margin = threshold if result.margin is None else result.margin
    failures = []
    for comparison in result.comparisons:
        own = rows.pop(_key(comparison), None)
        reason = _reason(comparison, own, threshold)
        if reason is None and strict:
            reason = _strict_reason(comparison, margin)
        if reason:
            failures.append(f"{_subject(comparison)} {reason}.")
    return [*failures, *_failures_without_a_comparison(list(rows.values()))]


def _key(row: Measurement | Comparison) -> tuple[str, str, str, str | None]:
    return case_key(row.case), row.arm, row.metric, row.stage


def _subject(row: Measurement | Comparison) -> str:
    name = f"{row.arm} · {row.stage}" if row.stage else row.arm
    return f"{name} on {describe(row.case)}" if row.case else name


def _reason(row: Comparison, own: Measurement | None, threshold: float) -> str | None:
    if row.verdict == "failed":
        return f"failed ({own.status}: {own.cause})" if own else "failed"
    if row.speedup is None:
        return None
    if row.verdict == "slower":
        return f"is slower than {row.baseline}: its speedup is {row.speedup:.3f}×"
    loss = 1 - row.speedup if own and own.better == "higher" else 1 / row.speedup - 1
    if row.verdict == "unpaired" and loss > threshold + _ROUNDING:
        return f"is {loss:.1%} worse, which is beyond the threshold of {100 * threshold:g}%"
    return None


def _strict_reason(row: Comparison, margin: float) -> str | None:
    if row.low is None:
        return f"has no interval, so a loss of over {100 * margin:g}% is not excluded"
    if row.low < 1 / (1 + margin):
        return f"may lose over {100 * margin:g}%: its interval reaches down to {row.low:.3f}×"
    return None


def _failures_without_a_comparison(rows: list[Measurement]) -> Iterator[str]:
    """An only arm, or the first where all failed. `compare` has already judged its own rows."""
    for row in rows:
        if row.status not in ("ok", "incomplete") and row.side is None:
            yield f"{_subject(row)} failed ({row.status}: {row.cause})."
