"""Two sources, taken at different times, side by side."""

from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.analysis.changes import Change, find_changes
from orchestrator.analysis.pairing import Pair, pair_rows
from orchestrator.analysis.result import Comparison, Measurement, Note, Result
from orchestrator.analysis.source import Source
from orchestrator.analysis.unpaired import compare_unpaired

_UNPAIRED = Note(
    kind="unpaired",
    text="These runs are unpaired: they were taken at different times, so drift may explain any "
    "delta. For a verdict, make both versions backends of one sweep, or commands of "
    "orchestrator ab; prepare can switch a system setting for each. If the change needs a reboot, "
    "undo it and measure again: a real delta goes away.",
)
_DISJOINT = Note(
    kind="disjoint",
    text="The two sides have no row in common. Rows are joined on case, arm and metric.",
)


class ResultWithChanges(Result):
    changes: list[Change]


@dataclass(frozen=True)
class BeforeAfter:
    before: Source
    after: Source
    pairs: list[Pair]
    result: ResultWithChanges
    """Arms of the earlier side end in `(before)`, and are the baselines."""

    @property
    def is_disjoint(self) -> bool:
        return _DISJOINT in self.result.notes


def before_after(before: Source, after: Source, margin: float) -> BeforeAfter:
    sides = before.result.measurements, after.result.measurements
    # Two files of one arm each are meant to be compared, whatever they call it.
    across_arms = all(s.path.is_file() for s in (before, after)) and all(
        len({row.arm for row in rows}) == 1 for rows in sides
    )
    pairs = pair_rows(*sides, across_arms=across_arms)
    notes = [_UNPAIRED if any(all(pair) for pair in pairs) else _DISJOINT]
    notes += [
        Note(kind="unfinished", text=f"{source.path} is not finished, so its values may move.")
        for source in (before, after)
        if not source.is_finished
    ]
    # What a file cannot show, such as a failure, a comparison of files cannot show either.
    stated = (*before.result.notes, *after.result.notes)
    notes += dict.fromkeys(note for note in stated if note.kind == "caveat")
    rows = [row for pair in pairs if (row := _comparison(pair))]
    # A sweep's main metric has values even where plan.metrics leaves it out.
    manifests = [run.manifest for run in after.runs]
    unjudged = {m.metric.name for m in manifests} - {name for m in manifests for name in m.judged}
    result = ResultWithChanges(
        name=f"{before.result.name} → {after.result.name}",
        margin=margin,
        metrics=list(dict.fromkeys([*after.result.metrics, *before.result.metrics])),
        measurements=[row for pair in pairs for row in _measurements(pair)],
        comparisons=[row for row in rows if row.metric not in unjudged or row.verdict == "failed"],
        notes=notes,
        changes=find_changes(before, after, pairs),
    )
    return BeforeAfter(before, after, pairs, result)


def delta_pct(pair: Pair) -> float | None:
    old, new = pair
    if old and new and old.status == new.status == "ok" and old.value and new.value:
        return 100 * (new.value / old.value - 1)
    return None


def _earlier(arm: str) -> str:
    return f"{arm} (before)"


def _measurements(pair: Pair) -> Iterator[Measurement]:
    if old := pair.before:
        names = {"arm": _earlier(old.arm), "label": old.label and _earlier(old.label)}
        yield old.model_copy(update={"side": "before", "case": pair.row.case, **names})
    if pair.after:
        yield pair.after.model_copy(update={"side": "after"})


def _comparison(pair: Pair) -> Comparison | None:
    """None for what was already failing, and for a value that only one side has."""
    old, new = pair
    if new is None or (old is not None and old.status != "ok"):
        return None
    if old is None and new.status in ("ok", "unsupported"):
        return None
    found = {"baseline": _earlier((old or new).arm), "delta_pct": delta_pct(pair)}
    return compare_unpaired(old or new, new).model_copy(update=found)
