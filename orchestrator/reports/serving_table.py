"""What a server's users wait for, beside the server's own timings."""

from orchestrator.analysis.result import Measurement, Result
from orchestrator.reports import formatting
from orchestrator.reports.rows import Row, Sort, sorted_rows_by_case
from orchestrator.reports.sheet import Cell, Grid, Header, Heading, Sheet
from orchestrator.reports.wording import SERVING

_TITLE = "Latency, and the server's own timings"
_MEANINGS = {
    "ttft_seconds": "TTFT: the median time to a reply's first token",
    "itl_seconds": "ITL: the median gap between its tokens",
    "tpot_seconds": "TPOT: a reply's mean gap",
    "server_prompt_tokens_per_sec": "pp: one request's rate of reading its prompt",
    "server_tokens_per_sec": "tg: one request's rate of generating",
    "draft_accepted_pct": "accepted: the share of drafted tokens that were kept",
    "prompt_cached_pct": "cached: the share of the prompt that was not processed",
}
_DROP_ORDER = {"server_prompt_tokens_per_sec": 1, "tpot_seconds": 2}


def serving_sheet(result: Result, sort: Sort = "config") -> Sheet:
    grid = serving_grid(result, sort)
    return [Heading(_TITLE), grid] if grid else []


def serving_grid(result: Result, sort: Sort = "config") -> Grid | None:
    metrics = [metric for metric in result.metrics if metric.name in SERVING]
    headers, factors = [Header("arm")], {}
    for metric in metrics:
        unit, factors[metric.name] = ("ms", 1e3) if metric.unit == "s" else (metric.unit, 1.0)
        drop_order, meaning = _DROP_ORDER.get(metric.name, 0), _MEANINGS.get(metric.name, "")
        headers.append(Header(f"{SERVING[metric.name]} {unit}".strip(), True, drop_order, meaning))

    def cells(row: Row, of_case: list[Row]) -> list[Cell]:
        own = (each.measurement for each in of_case if each.measurement.arm == row.measurement.arm)
        # A metric with a verdict has a value of its own, which the other table shows.
        figures = row.measurement.figures | {each.metric: each.value for each in own if each.value}
        values = (figures[name] * by if name in figures else None for name, by in factors.items())
        return [Cell(row.name), *(Cell(formatting.significant(value)) for value in values)]

    def has_figures(row: Measurement) -> bool:
        return not factors.keys().isdisjoint(row.figures)

    shared = formatting.shared_params(row.case for row in result.measurements)
    sections = []
    for rows in sorted_rows_by_case(result, sort) if metrics else ():
        if own := [row for row in rows if has_figures(row.measurement) and not row.is_further]:
            title = formatting.case_title(own[0].measurement.case, shared)
            sections.append((title, [cells(row, rows) for row in own]))
    return Grid(headers, sections, "case").without_empty_columns() if sections else None
