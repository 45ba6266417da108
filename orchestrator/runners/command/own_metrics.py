"""The metrics that a program adds to its last line, such as a recall or a size.

Its `metrics` may be meant for another reader, so only what `plan.metrics` asks for can be wrong.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from orchestrator.runners.command.reported import ReportError
from orchestrator.runners.command.settings import CommandBackend
from orchestrator.spec.metrics import Metric
from orchestrator.spec.validation import Number, OneOrMore

_MOST_UNASKED = 32
_MOST_NAMED = 4
_LONGEST_NAME = 100
_EXPECTED = '{"value": 0.93, "unit": "", "better": "higher"}'
_MEASURED = {metric.name for metric in CommandBackend.METRICS}


class _Entry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    value: Annotated[OneOrMore[Annotated[Number, Field(gt=-1e30, lt=1e30)]], Field(min_length=1)]
    unit: Annotated[str, Field(max_length=32, pattern=r"^\P{C}*$")] = ""
    better: Literal["lower", "higher"]


@dataclass(frozen=True)
class OwnMetrics:
    series: dict[Metric, list[float]] = field(default_factory=dict)
    caveats: dict[str, str] = field(default_factory=dict)


def own_metrics(printed: Sequence[object], judged: Sequence[str]) -> OwnMetrics:
    """From the `metrics` of each of a job's executions. Raises ReportError."""
    tables = [table if isinstance(table, dict) else {} for table in printed]
    asked = [name for name in judged if name not in _MEASURED]
    series = dict(_series(name, tables) for name in asked)
    others = (name for name in tables[0] if name not in asked and _can_name_a_metric(name))
    for name in islice(others, _MOST_UNASKED):
        with suppress(ReportError):
            series.update([_series(name, tables)])

    caveats = {}
    if unjudged := [metric.name for metric in series if metric.name not in asked]:
        caveats["unjudged_metrics"] = (
            f"no verdict was asked for on the reported {_some(unjudged)}. "
            "Name a metric in plan.metrics or `ab --metric` to get one."
        )
    if shadowed := [name for name in judged if name in _MEASURED and name in tables[0]]:
        caveats["shadowed_metric"] = (
            f"the verdict on {_some(shadowed)} is from the built-in metric, not from the entry "
            'of that name under "metrics". Give that one another name.'
        )
    return OwnMetrics(series, caveats)


def _can_name_a_metric(name: str) -> bool:
    return 0 < len(name) <= _LONGEST_NAME and name.isprintable() and name not in _MEASURED


def _series(name: str, tables: list[dict[str, object]]) -> tuple[Metric, list[float]]:
    entries = [_entry(name, table) for table in tables]
    if len({(entry.unit, entry.better) for entry in entries}) > 1:
        raise ReportError(f'the "unit" or "better" of its {name} changes between executions')
    metric = Metric(name=name, unit=entries[0].unit, better=entries[0].better)
    return metric, [value for entry in entries for value in entry.value]


def _entry(name: str, table: dict[str, object]) -> _Entry:
    if name not in table:
        names = [other for other in table if _can_name_a_metric(other)]
        found = f"has only {_some(names)}" if names else f'lacks "metrics": {{NAME: {_EXPECTED}}}'
        raise ReportError(f"plan.metrics asks for {name}, but an execution's last line {found}")
    try:
        return _Entry.model_validate(table[name])
    except ValidationError as error:
        fault = error.errors()[0]
        problem = f"{fault['loc'][0]}: {fault['msg'].lower()}" if fault["loc"] else "no object"
        raise ReportError(
            f"its {name} should be like {_EXPECTED}, but is {table[name]!r:.80} ({problem})"
        ) from None


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)
