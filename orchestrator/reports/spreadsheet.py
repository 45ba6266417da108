"""Results as flat records and as CSV, with unrounded numbers."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping

from orchestrator.analysis.figures import SPREAD
from orchestrator.analysis.result import Result
from orchestrator.reports.rows import Row, Sort, sorted_rows_by_case
from orchestrator.reports.sheet import printable
from orchestrator.vocabulary import spell

_FORMULA_STARTS = ("=", "+", "-", "@")
_ALWAYS = {"arm", "metric", "stage", "unit", "better", "status", "value", "low", "high"}
_COMPARED = ("baseline", "speedup", "low", "high", "verdict", "delta_pct", "drift_pct")


def render_csv(result: Result, sort: Sort = "config") -> str:
    return records_as_csv(result_records(result, sort))


def result_records(result: Result, sort: Sort = "config") -> list[dict[str, object]]:
    """One for each measurement, with its case, and its comparison if it has one."""
    rows = [row for rows in sorted_rows_by_case(result, sort) for row in rows]
    records = [dict(_fields(row)) for row in rows]
    taken = {key for record in records for key in record}
    cases = [
        {
            f"case.{key}" if key in taken else key: value
            for key, value in row.measurement.case.items()
        }
        for row in rows
    ]
    first = dict.fromkeys(key for case in cases for key in case)
    taken |= first.keys()
    last = [dict(_later_fields(row, taken)) for row in rows]
    # Every record has every earlier column, so that the later ones never come between them.
    first |= dict.fromkeys(key for own in records for key in own) if any(last) else {}
    return [first | case | own | more for case, own, more in zip(cases, records, last, strict=True)]


def records_as_csv(records: Iterable[Mapping[str, object]]) -> str:
    listed = list(records)
    names = list(dict.fromkeys(key for record in listed for key in record))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(record.get(name)) for name in names] for record in listed)
    return text.getvalue()


def _fields(row: Row) -> Iterator[tuple[str, object]]:
    elsewhere = {"case", "excerpt", "samples", "settings", "varied", *SPREAD}
    own = row.measurement.model_dump(exclude=elsewhere)
    yield from ((key, value) for key, value in own.items() if key in _ALWAYS or value is not None)
    for key in _COMPARED if row.comparison else ():
        if (value := getattr(row.comparison, key)) is not None:
            yield f"speedup_{key}" if key in own else key, value


def _later_fields(row: Row, taken: set[str]) -> Iterator[tuple[str, object]]:
    own = {
        "is_best": row.is_best,
        "seconds_needed": row.comparison and row.comparison.seconds_needed,
    }
    yield from ((k, value) for k, value in own.items() if value is not None and k not in taken)
    for key, value in (row.measurement.varied or {}).items():
        yield f"vary.{key}" if key in taken or key in own else key, value
    figures = row.measurement.figures
    yield from ((key, figures[key]) for key in SPREAD if key in figures and key not in taken)


def _cell(value: object) -> object:
    """A spreadsheet runs text that opens like a formula, unless a quote comes first."""
    if isinstance(value, bool):
        return spell(value)
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
