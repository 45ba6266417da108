"""How many more seconds would decide what a run left open, if means and spreads stayed."""

import math
from statistics import fmean, median, median_low
from typing import NamedTuple

from orchestrator.analysis.result import Result
from orchestrator.analysis.search import is_searching
from orchestrator.analysis.stopping import is_finished, measurement_rule, min_blocks
from orchestrator.analysis.tally import CaseTally, Tally
from orchestrator.journal.records import Manifest
from orchestrator.spec.plan import MOST_REPETITIONS
from orchestrator.vocabulary import case_key

_RECENT_BLOCKS = 7
# A difference that sits on the margin would take for ever, so not every one is waited for.
_PATIENCE = 3
_LEAST_SHARE_MORE = 0.1


class More(NamedTuple):
    """Time for a stored run, whatever its plan's limits."""

    seconds: float
    focus: dict[str, list[str]] | None = None
    """By case, the arms that get it. By default, what is open."""


class Need(NamedTuple):
    seconds: float
    decided: int
    """How many of the open comparisons, and cases that never ran, those should decide."""
    open: int


def can_go_on(manifest: Manifest) -> bool:
    """A fixed design has spent its α on one look."""
    return not measurement_rule(manifest).is_fixed


def open_cases(tally: Tally) -> list[CaseTally]:
    """Those that the plan would go on with, had it no limit on blocks or time."""
    plan = tally.manifest.plan.model_copy(update={"max_blocks": MOST_REPETITIONS})
    unlimited = tally.manifest.model_copy(update={"plan": plan, "resumptions": []})
    return [case for case in tally.cases.values() if not is_finished(case, unlimited)]


def block_seconds(case: CaseTally) -> float:
    """The first block has paid for compiling and packing."""
    recent = case.recent_blocks(_RECENT_BLOCKS, max(case.counts_from, 1))
    return median(block.seconds for block in recent or case.recent_blocks(_RECENT_BLOCKS))


def time_to_decide(tally: Tally, result: Result) -> Need | None:
    started = [case for case in tally.cases.values() if case.blocks]
    if not started or not can_go_on(tally.manifest):
        return None
    plan = tally.manifest.plan
    needs = [(case_key(r.case), r.seconds_needed) for r in result.comparisons if r.seconds_needed]
    first_look_s = min_blocks(tally.manifest) * fmean(map(block_seconds, started))
    needs += [(key, first_look_s) for key, case in tally.cases.items() if not case.blocks]
    searching = (key for key, case in tally.cases.items() if is_searching(case, tally.manifest))
    needs += [(key, first_look_s) for key in searching if tally.cases[key].blocks]
    if not needs:
        return None
    usual_s = fmean(case.spent_s for case in started)
    patience_s = max(median_low(seconds for _, seconds in needs), _PATIENCE * usual_s)
    share_s = max(seconds for _, seconds in needs if seconds <= patience_s)
    # The open cases get equal shares, and hand back what they do not need.
    taken: dict[str, float] = {}
    for key, seconds in needs:
        taken[key] = max(taken.get(key, 0), min(seconds, share_s))
    if tally.view:  # `resume` gives every case that is chosen its share, whatever the verdicts
        taken = dict.fromkeys(tally.cases, share_s)
    elif plan.precision is not None:
        ended = (r for r in result.comparisons if r.stop_reason in ("budget", "max_blocks"))
        taken |= {case_key(r.case): share_s for r in ended if r.verdict != "undecided"}
    decided = sum(seconds <= share_s for _, seconds in needs)
    return Need(sum(taken.values()), decided, len(needs))


def time_to_decide_overall(result: Result, spent_s: float) -> Need | None:
    """Where every case is decided, and their mean is not. Widths fall as the root of the time."""
    margin, needs = math.log1p(result.margin or 0), []
    for row in result.overall:
        if row.verdict == "undecided" and row.cases > 1 and row.speedup and row.high:
            size, width = abs(math.log(row.speedup)), math.log(row.high / row.speedup)
            if goal := size if size > margin else margin - size:
                needs.append(spent_s * max((width / goal) ** 2 - 1, _LEAST_SHARE_MORE))
    if not needs:
        return None
    seconds = median_low(needs)
    return Need(seconds, sum(each <= seconds for each in needs), len(needs))
