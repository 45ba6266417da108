"""What a search tried, and its answer."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator

from orchestrator.analysis.result import Measurement, Result, Tuning
from orchestrator.reports import formatting
from orchestrator.reports.formatting import status_text
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Remark, Sheet, Verbatim
from orchestrator.reports.wording import labels, listed, noun_of, wordings
from orchestrator.spec.metrics import PEAK_MEMORY
from orchestrator.vocabulary import case_key, counted, spell

_MOST_SHOWN = 8
_ESTIMATE = "estimate: the search's guess at the speedup, with drift taken out. It is no verdict"


def confirmed(result: Result) -> Result:
    """Without the arms that a search only tried."""
    kept = {case_key(own.case): (own.baseline, own.leader) for own in result.tunings}
    rows = [r for r in result.measurements if r.arm in kept.get(case_key(r.case), (r.arm,))]
    return result.model_copy(update={"measurements": rows}) if kept else result


def search_sheet(result: Result, most: int | None = _MOST_SHOWN) -> Sheet:
    sheet: list[Heading | Grid | Remark] = []
    for tuning in result.tunings:
        rows = _trials(result, tuning)
        heading = f"Search{_where(result, tuning)}: tried {len(rows):,} of {tuning.arm_count:,}"
        sheet.append(Heading(heading))
        if working := [row for row in rows if row.value][:most]:
            sheet.append(_grid(result, tuning, working))
        failures = Counter(status_text(row.status) for row in rows if row.status != "ok")
        limits = Counter(name for names in tuning.beyond_limits.values() for name in names)
        ruled_out = [f"{count:,} {status}" for status, count in failures.most_common()]
        ruled_out += [f"{n:,} beyond the limit on {noun_of(name)}" for name, n in limits.items()]
        sheet += [Remark(f"Ruled out: {', '.join(ruled_out)}.", "fact")] * bool(ruled_out)
    return sheet


def search_answer(result: Result) -> Iterator[str]:
    for tuning in result.tunings:
        if {tuning.baseline, tuning.leader} - {None, *(r.arm for r in _trials(result, tuning))}:
            continue  # a view of the result has left them out
        first, *others = _sentences(result, tuning)
        where = _where(result, tuning).replace(" on ", "On ", 1)
        yield f"{where}: {first}" if where else first
        yield from others
        if tuning.arm and (used := [*_within_limits(result, tuning)]):
            yield f"That keeps within the limits: {listed(used)}."


def command_sheet(result: Result) -> Iterator[Remark | Verbatim]:
    names = labels(result)
    for own in result.tunings:
        if own.arm and own.command:
            what = names[own.arm] if own.arm == own.baseline else "the best setting"
            yield Remark(f"To run {what}{_where(result, own)}:", "fact")
            yield Verbatim(shlex.join(own.command))


def _sentences(result: Result, tuning: Tuning) -> Iterator[str]:
    names, words = labels(result), wordings(result).get(tuning.metric)
    rows = {row.arm: row for row in _trials(result, tuning)}
    baseline, own = names[tuning.baseline], rows[tuning.baseline]
    if own.status not in ("ok", "incomplete"):
        yield f"The baseline failed ({status_text(own.status)}), so there is no gain to state."
    elif passed := tuning.beyond_limits.get(tuning.baseline):
        yield f"The baseline is beyond the limit on {listed([*map(noun_of, passed)])}."
    if tuning.leader is None:
        others = (row for row in rows.values() if row.value and row is not own)
        has_tried_none = len(rows) == 1 < tuning.arm_count
        if has_tried_none or any(row.arm not in tuning.beyond_limits for row in others):
            yield "The search ended before it could confirm a leader."
        else:
            within = " within the limits" * bool(tuning.beyond_limits)
            yield f"No other setting that was tried works{within}."
        return
    best = f"The best of {counted(len(rows) - 1, 'setting')} tried, {names[tuning.leader]},"
    if tuning.speedup is None or words is None:
        own = rows[tuning.leader]
        fact = f"gives {formatting.quantity(own)}" if own.value else "is not confirmed yet"
        yield f"{best} {fact}."
        return
    yield f"{best} {words.against(tuning, baseline)}, on blocks that the search never saw."
    if tuning.arm != tuning.baseline:
        if tuning.verdict == "slower" and tuning.baseline in tuning.beyond_limits:
            yield "A longer search may find a setting that keeps the limits at less cost."
        return
    if tuning.verdict != "undecided":
        yield f"So keep {baseline}: that is as good as anything that was found."
    elif tuning.high and tuning.speedup <= 1 + (result.margin or 0):
        most = max(math.ceil(100 * (tuning.high - 1)), 0)
        yield f"So keep {baseline}: that seems as good, and gives up {most}% at most."
    else:
        yield f"That does not prove a gain, so keep {baseline} for now."


def _within_limits(result: Result, tuning: Tuning) -> Iterator[str]:
    rows = [row for row in result.measurements if (row.case, row.arm) == (tuning.case, tuning.arm)]
    for name, limit in tuning.limits.items():
        values = (row.value if row.metric == name else row.figures.get(name) for row in rows)
        if (value := next((each for each in values if each is not None), None)) is not None:
            yield f"{noun_of(name)} {_amount(name, value)} against {_amount(name, limit)}"


def _amount(name: str, value: float) -> str:
    return f"{value / 2**20:,.0f} MiB" if name.endswith("_bytes") else f"{value:.3g}"


def _where(result: Result, tuning: Tuning) -> str:
    shared = formatting.shared_params(own.case for own in result.tunings)
    return f" on {formatting.case_title(tuning.case, shared)}" if len(result.tunings) > 1 else ""


def _trials(result: Result, tuning: Tuning) -> list[Measurement]:
    """Those within the limits first, and of those the best."""
    rows: dict[str, Measurement] = {}
    for row in (row for row in result.measurements if row.case == tuning.case and not row.stage):
        if row.metric == tuning.metric or row.arm not in rows:
            rows[row.arm] = row

    def place(row: Measurement) -> tuple[bool, bool, float, float]:
        value = (row.value or 0) * (1 if row.better == "lower" else -1)
        estimate = row.figures.get("search_speedup", 0)
        return row.arm in tuning.beyond_limits, row.arm != tuning.leader, -estimate, value

    return sorted(rows.values(), key=place)


def _grid(result: Result, tuning: Tuning, rows: list[Measurement]) -> Grid:
    keys = dict.fromkeys(key for row in rows for key in row.varied or ())
    unit, factor = formatting.display_unit(rows[0].unit, rows)

    def stem(row: Measurement) -> str:
        return row.shown_as.partition(":")[0] if row.varied else row.shown_as

    has_stems = len(set(map(stem, rows))) > 1
    limited = [name for name in tuning.limits if name != PEAK_MEMORY.name]

    def cells(row: Measurement) -> list[Cell]:
        estimate, memory = map(row.figures.get, ("search_speedup", PEAK_MEMORY.name))
        passed = [*map(noun_of, tuning.beyond_limits.get(row.arm, ()))]
        return [
            Cell(stem(row) * has_stems),
            *(Cell(spell((row.varied or {}).get(key, ""))) for key in keys),
            Cell(f"{formatting.ratio(estimate)}×" if estimate else ""),
            Cell(formatting.significant((row.value or 0) * factor)),
            Cell(formatting.significant(memory / 2**20) if memory else ""),
            *(Cell(_amount(n, row.figures[n]) if n in row.figures else "") for n in limited),
            Cell(listed(passed), "bad"),
        ]

    headers = [Header("arm"), *map(Header, keys), Header("estimate", True, meaning=_ESTIMATE)]
    headers += [Header(unit or "value", True, 2), Header("MiB", True, 1)]
    headers += [*(Header(noun_of(name), True) for name in limited), Header("beyond limit")]
    return Grid(headers, [("", [*map(cells, rows)])]).without_empty_columns()
