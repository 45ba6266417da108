"""The answer, in a sentence."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from orchestrator.analysis.before_after import BeforeAfter
from orchestrator.analysis.matrix import build_matrix
from orchestrator.analysis.result import Comparison, Result
from orchestrator.reports.formatting import percent, quantity, ratio, speedup_interval
from orchestrator.vocabulary import counted

_ON_SOME_CASES = {
    "faster": "is faster",
    "slower": "is slower",
    "same": "is the same",
    "undecided": "is undecided",
    "unpaired": "is unpaired",
    "failed": "failed",
}


def headline(result: Result) -> str:
    names = {row.arm: row.label or row.arm for row in result.measurements}
    if all(row.status != "ok" for row in result.measurements):
        return "Nothing could be measured."
    by_arm: dict[str, list[Comparison]] = {}
    for row in result.comparisons:
        if row.stage is None:
            by_arm.setdefault(row.arm, []).append(row)
    if not by_arm:
        return _without_comparisons(result, names)
    rows = max(by_arm.values(), key=_merit)
    if len(rows) == 1:
        sentence = _of_one_case(rows[0], names, result.margin or 0)
    else:
        sentence = _of_many_cases(rows, names)
    means = [mean for own in by_arm.values() if (mean := _merit(own)[1])]
    baselines = {row.baseline for row in rows}
    is_one_contest = all(baselines & {row.baseline for row in own} for own in by_arm.values())
    is_race = any(row.stop_reason == "raced_out" for row in result.comparisons)
    if is_one_contest and not is_race and len(means) > 1 and _merit(rows)[1] == max(means):
        sentence += "; no other challenger has a better estimate"
    return f"{sentence}."


def comparison_headline(compared: BeforeAfter) -> str:
    rows = compared.result.comparisons
    speedups = [row.speedup for row in rows if row.speedup]
    failed = sum(row.verdict == "failed" for row in rows)
    failures = f", and {counted(failed, 'row')} failed" if failed else ""
    if not speedups:
        return f"No value is on both sides{failures}."
    change = percent(100 * (geometric_mean(speedups) - 1))
    over = f" on average over {len(speedups):,} rows" if len(speedups) > 1 else ""
    caveat = "the runs are unpaired, so drift may explain it"
    return f"Speed changed by {change}{over}{failures}; {caveat}."


def _merit(rows: Sequence[Comparison]) -> tuple[int, float]:
    speedups = [row.speedup for row in rows if row.speedup]
    wins = sum(row.verdict == "faster" for row in rows)
    return wins, geometric_mean(speedups) if speedups else 0.0


def _of_one_case(row: Comparison, names: Mapping[str, str], margin: float) -> str:
    arm, baseline = names.get(row.arm, row.arm), names.get(row.baseline, row.baseline)
    if row.verdict == "failed":
        return f"{arm} failed, so it cannot be compared with {baseline}"
    if row.speedup is None:
        return f"{arm} and {baseline} have no block in common yet"
    size = f"{ratio(row.speedup)}× its speed"
    size += f" (interval {speedup_interval(row)})" if row.low else ""
    return {
        "faster": f"{arm} is faster than {baseline}, at {size}",
        "slower": f"{arm} is slower than {baseline}, at {size}",
        "same": f"{arm} is the same as {baseline} to within {100 * margin:g}%, at {size}",
        "undecided": f"It is undecided whether {arm} differs from {baseline}: it ran at {size}",
        "unpaired": f"{arm} was not interleaved with {baseline}, so drift may explain why it ran "
        f"at {size}",
    }[row.verdict]


def _of_many_cases(rows: Sequence[Comparison], names: Mapping[str, str]) -> str:
    arm = names.get(rows[0].arm, rows[0].arm)
    [(baseline, _)] = Counter(row.baseline for row in rows).most_common(1)
    counts = Counter(row.verdict for row in rows).most_common()
    (verdict, count), *rest = counts
    every = "both cases" if count == 2 else f"all {count} cases"
    share = f"{count} of {len(rows)} cases" if rest else every
    *clauses, last = [
        f"{_ON_SOME_CASES[verdict]} on {share}",
        *(f"{_ON_SOME_CASES[other]} on {number}" for other, number in rest),
    ]
    verdicts = f"{', '.join(clauses)} and {last}" if clauses else last
    mean = f", with a geometric mean speedup of {ratio(own)}×" if (own := _merit(rows)[1]) else ""
    return f"Against {names.get(baseline, baseline)}, {arm} {verdicts}{mean}"


def _without_comparisons(result: Result, names: Mapping[str, str]) -> str:
    working = [row for row in result.measurements if row.status == "ok" and row.stage is None]
    if len(working) == 1:
        verb = "takes" if working[0].unit == "s" else "reaches"
        return f"{names[working[0].arm]} {verb} {quantity(working[0])}."
    tests = [test for row in build_matrix(result).rows for test in row.tests]
    contested = [test.leader for test in tests if test.leader and len(test.by_arm) > 1]
    if not contested:
        return (
            f"{counted(len(working), 'value')} were measured, and no case has two arms to compare."
        )
    [(arm, count)] = Counter(leader.arm for leader in contested).most_common(1)
    return (
        f"{names[arm]} leads on {count} of {counted(len(contested), 'case')}; the arms were not "
        "interleaved, so drift may explain small leads."
    )
