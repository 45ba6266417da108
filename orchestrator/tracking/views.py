"""The saved views of an experiment.

Left alone, MLflow's UI opens on GenAI traces, shows no metric column, and folds every measurement
away under its sweep.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from orchestrator.tracking.text import LONGEST_TAG

_TAG_PREFIX = "mlflow.sharedViewState."
START_VIEW = _TAG_PREFIX + "measurements"
_KINDS = {"measurements": "measurement", "sweeps": "sweep"}
_SECTION = "results"
_ADDED_WIDTH = 130

# The UI leaves out a column that none of the listed runs has, so the views can share theirs. They
# must: after a reload, only the filter is still the chosen view's.
_FIRST = {
    "attributes.`Run Name`": 400,
    "tags.`verdict`": 100,
    "tags.`best`": 150,
    "metrics.`speedup`": 100,
}
_LAST = {
    "metrics.`microseconds`": 125,
    "metrics.`tokens_per_sec`": 135,
    "metrics.`gflops`": 100,
    "tags.`status`": 110,
    "metrics.`gb_per_sec`": 110,
    "tags.`shape`": 130,
    **{
        f"metrics.`verdicts.{verdict}`": 150
        for verdict in ("faster", "slower", "same", "undecided", "failed")
    },
    "params.`arms`": 300,
    "params.`sweep_run`": 200,
    "params.`backend`": 130,
}


def experiment_tags(now_ms: int) -> dict[str, str]:
    tags = {"mlflow.experimentKind": "custom_model_development"}
    for name, kind in _KINDS.items():
        view = {"name": name.title(), "createdAt": now_ms, "state": _state(kind, ())}
        tags[_TAG_PREFIX + name] = json.dumps(view)
    return tags


def with_columns(tags: Mapping[str, str], columns: Sequence[str]) -> dict[str, str]:
    """The views among an experiment's tags. One that a user has saved anew or deleted stays so."""
    views = {}
    for name, kind in _KINDS.items():
        if state := state_of(tag := tags.get(_TAG_PREFIX + name, "")):
            shown = dict.fromkeys([*state["selectedColumns"], *columns])
            added = [column for column in shown if column not in _FIRST | _LAST]
            for oldest in range(len(added) + 1):  # the newest columns that fit
                view = json.dumps(json.loads(tag) | {"state": _state(kind, added[oldest:])})
                if len(view) <= LONGEST_TAG:
                    views[_TAG_PREFIX + name] = view
                    break
    return views


def state_of(tag: str) -> dict[str, Any] | None:
    """None unless this module wrote it: the UI stores every key, the lifecycle filter too."""
    try:
        state = dict(json.loads(json.loads(tag)["state"]))
    except (ValueError, KeyError, TypeError):
        return None
    return state if "selectedColumns" in state and "lifecycleFilter" not in state else None


def _state(kind: str, added: Iterable[str]) -> str:
    widths = _FIRST | dict.fromkeys(added, _ADDED_WIDTH) | _LAST
    state = {
        "searchFilter": f"tags.kind = '{kind}'",
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
        # In any order but by date the list is flat. Ties, which is all of them, go newest first.
        "orderByKey": "tags.`kind`",
        "orderByAsc": True,
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": _SECTION, "name": "Results", "display": True, "isReordered": True}
            | {"columns": 2, "cardHeight": 450}
        ],
        "compareRunCharts": _charts(),
    }
    return json.dumps(state, separators=(",", ":"))


def _charts() -> list[dict[str, Any]]:
    def curve(name: str) -> dict[str, Any]:
        return {
            "type": "LINE",
            "metricKey": f"over k/{name}",
            "xAxisKey": "step",
            "useGlobalXaxisKey": False,
            "scaleType": "log",
            "xAxisScaleType": "log",
            "displayPoints": True,
        }

    charts: list[dict[str, Any]] = [
        {"type": "BAR", "metricKey": "gflops"},
        {"type": "BAR", "metricKey": "tokens_per_sec"},
        curve("microseconds"),
        {"type": "BAR", "metricKey": "speedup"},
        curve("gflops"),
        {"type": "BAR", "metricKey": "microseconds"},
    ]
    shared = {"metricSectionId": _SECTION, "runsCountToCompare": 100}
    return [{"uuid": f"{_SECTION}-{n}", **shared, **chart} for n, chart in enumerate(charts)]
