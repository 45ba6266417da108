"""Whether a result should fail a CI job."""

from collections.abc import Iterator

from orchestrator.analysis.result import Comparison, Measurement, Result
from orchestrator.vocabulary import case_key, describe

# 15.2 / 16 is a loss of 5% exactly, whatever binary fractions make of it.
_ROUNDING = 1e-9
# Beyond this an estimate fails the gate even without a verdict, since noise seldom gives one.
_GROSS_LOSS = 0.5
_NOTHING_COMPARED = "Nothing was compared: that takes two values of one case."


def gate_failures(result: Result, *, strict: bool, threshold: float) -> list[str]:
    """A sentence for each reason to fail. `threshold` is the largest unpaired loss that passes."""
    rows = {_key(row): row for row in result.measurements}
    margin = threshold if result.margin is None else result.margin
    has_several_metrics = len({row.metric for row in result.comparisons}) > 1
    failures = []
    for comparison in result.comparisons:
        own = rows.pop(_key(comparison), None)
        reason = _reason(comparison, own, threshold)
        if reason is None and strict:
            reason = _strict_reason(comparison, margin)
        if reason:
            metric = f" ({comparison.metric})" if has_several_metrics else ""
            failures.append(f"{_subject(comparison)}{metric} {reason}.")
    failures += _failures_without_a_comparison(list(rows.values()))
    if not failures and not result.comparisons:
        failures.append(_NOTHING_COMPARED)
    return [*failures, *hidden_failures(result)]


def proven_losses(result: Result) -> list[str]:
    """A sentence for each verdict that makes a commit bad. One against a stand-in does not."""
    if any(note.kind == "stand_in" for note in result.notes):
        return []
    slower = (row for row in result.comparisons if row.verdict == "slower")
    return [f"{_subject(row)} {_reason(row, None, 0)}." for row in slower]


def bisect_doubts(result: Result) -> list[str]:
    """A sentence for each reason not to call a commit good."""
    unpaired = (row for row in result.comparisons if row.verdict == "unpaired")
    return [
        *gate_failures(result, strict=True, threshold=result.margin or 0),
        *(f"{_subject(row)} was not interleaved with {row.baseline}." for row in unpaired),
        *(note.text for note in result.notes if note.kind == "stand_in"),
    ]


def check_failures(result: Result) -> list[str]:
    """A sentence for each reason why `check=true` fails."""
    statuses = [row.status for row in result.measurements]
    if wrong := sum(status not in ("ok", "unsupported") for status in statuses):
        return [f"{wrong} of {len(statuses)} results are not right.", *hidden_failures(result)]
    return hidden_failures(result) if "ok" in statuses else ["No arm could run here."]


def hidden_failures(result: Result) -> list[str]:
    """Those of arms that are `ok` only because a retry worked."""
    return [note.text for note in result.notes if note.kind == "retried"]


def _key(row: Measurement | Comparison) -> tuple[str, str, str, str | None]:
    return case_key(row.case), row.arm, row.metric, row.stage


def _subject(row: Measurement | Comparison) -> str:
    name = f"{row.arm} · {row.stage}" if row.stage else row.arm
    return f"{name} on {describe(row.case)}" if row.case else name


def _reason(row: Comparison, own: Measurement | None, threshold: float) -> str | None:
    if row.verdict == "failed":
        return f"failed ({own.status}: {own.cause})" if own else "failed"
    if row.speedup is None:
        return f"was never compared with {row.baseline}" + (
            f": {own.cause}" if own and own.cause else ""
        )
    if row.verdict == "slower":
        return f"is slower than {row.baseline}: its speedup is {row.speedup:.3f}×"
    loss = 1 - row.speedup if own and own.better == "higher" else 1 / row.speedup - 1
    if loss <= threshold + _ROUNDING:
        return None
    if row.verdict == "unpaired":
        return f"is {loss:.1%} worse, which is beyond the threshold of {100 * threshold:g}%"
    if row.low is None:  # no loss, however large, could have been called `slower`
        return f"seems {loss:.1%} worse, in too few blocks for an interval"
    if row.verdict == "undecided" and 1 / row.speedup - 1 > _GROSS_LOSS:
        return f"seems {loss:.0%} worse, and {row.blocks} blocks did not rule that out"
    return None


def _strict_reason(row: Comparison, margin: float) -> str | None:
    if row.low is None:
        return f"has no interval, so a loss of over {100 * margin:g}% is not excluded"
    if row.low < 1 / (1 + margin):
        return f"may lose over {100 * margin:g}%: its interval reaches down to {row.low:.3f}×"
    return None


def _failures_without_a_comparison(rows: list[Measurement]) -> Iterator[str]:
    """An only arm, or the first where all failed. `compare` allows failures that are not new."""
    for row in rows:
        if row.status == "incomplete" and row.source is None:
            yield f"{_subject(row)} has no value: {row.cause}."
        elif row.status != "ok" and row.side is None:
            yield f"{_subject(row)} failed ({row.status}: {row.cause})."
