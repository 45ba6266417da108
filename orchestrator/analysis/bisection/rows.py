"""A bisection's steps and finding, as rows of its result."""

import math
from collections.abc import Sequence
from statistics import median
from typing import Any

from orchestrator.analysis.bisection.belief import STRONG, log_odds_of_bad
from orchestrator.analysis.bisection.search import Readings
from orchestrator.analysis.result import Bisection, BisectionStep, Culprits
from orchestrator.journal.records import BisectionRecord

_SIZE = {"speedup", "low", "high"}


def step_row(record: BisectionRecord, number: int, read: dict[int, Readings]) -> BisectionStep:
    step, own = record.steps[number], read[number]
    subject = record.subjects[step.subject]
    row: dict[str, Any] = {
        "step": number + 1,
        "purpose": step.purpose,
        "arm": subject.arm,
        "case": subject.case,
        "commits": [record.commits[commit].hash for commit in step.commits],
        "failed": [record.commits[commit].hash for commit in sorted(own.failed)],
        "blocks": len(own.last),
        "alpha": step.alpha,
    }
    if own.failed or not own.last:
        return BisectionStep(**row, verdict="failed" if own.failed else "undecided")
    if step.purpose == "search":
        ends = step.subject, step.commits[0], step.commits[-1]
        alike = (
            earlier
            for earlier, each in enumerate(record.steps[: number + 1])
            if (each.subject, each.commits[0], each.commits[-1]) == ends and earlier in read
        )
        odds = log_odds_of_bad(own.middle, own.last, [x for n in alike for x in read[n].last])
        row["looks"] = "unclear" if abs(odds) < STRONG / 2 else "bad" if odds > 0 else "good"
        return BisectionStep(**row, speedup=math.exp(median(own.middle)))
    interval = own.interval(step)
    if math.isfinite(interval.low):
        row |= {"low": math.exp(interval.low), "high": math.exp(interval.high)}
    verdict = interval.verdict(record.config["plan"]["margin"])
    return BisectionStep(**row, speedup=math.exp(interval.centre), verdict=verdict)


def bisection_of(record: BisectionRecord, rows: Sequence[BisectionStep], metric: str) -> Bisection:
    finding, by_number = record.finding, {row.step - 1: row for row in rows}
    changes = []
    for number in (n for n in (finding.changes if finding else ()) if n in by_number):
        before, after = record.steps[number].commits
        changes.append(
            Culprits(
                before=record.commits[before].hash,
                culprits=[commit.hash for commit in record.commits[before + 1 : after + 1]],
                **by_number[number].model_dump(include={"step", *_SIZE}),
            )
        )
    ends = by_number.get(finding.ends) if finding and finding.ends is not None else None
    good, bad = record.commits[0].hash, record.commits[-1].hash
    named = {good, bad, *(commit for row in rows for commit in row.commits)}
    named.update(commit for change in changes for commit in change.culprits)
    failed = {commit for row in rows for commit in row.failed}
    return Bisection(
        outcome=_outcome(rows, changes) if finding else "unfinished",
        **changes[0].model_dump(include={"culprits", *_SIZE}) if changes else {},
        good=good,
        bad=bad,
        commit_count=len(record.commits) - 1,
        metric=metric,
        ends=ends and ends.step,
        changes=changes,
        skipped=[commit.hash for commit in record.commits if commit.hash in failed],
        steps=list(rows),
        commits={commit.hash: commit for commit in record.commits if commit.hash in named},
    )


def _outcome(rows: Sequence[BisectionStep], changes: Sequence[Culprits]) -> Any:
    if len(changes) > 1:
        return "several"
    if changes:
        return "commit" if len(changes[0].culprits) == 1 else "range"
    verdicts = {row.verdict for row in rows if row.purpose == "ends"}
    return next((each for each in ("undecided", "same") if each in verdicts), "failed")
