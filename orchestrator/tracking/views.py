"""The saved views that a new experiment gets, and the address that opens the first.

Left alone, MLflow's UI opens on GenAI traces, shows no metric column, and folds every measurement
away under its sweep.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

_TAG_PREFIX = "mlflow.sharedViewState."
_START_VIEW = "measurements"
_SECTION = "results"


def experiment_tags(now_ms: int) -> dict[str, str]:
    tags = {"mlflow.experimentKind": "custom_model_development"}
    for name, state in {_START_VIEW: _measurements(), "sweeps": _sweeps()}.items():
        view = {"name": name.title(), "createdAt": now_ms, "state": json.dumps(state)}
        tags[_TAG_PREFIX + name] = json.dumps(view)
    return tags


def start_page(database: Path) -> str:
    """The view, in the experiment with the newest run. Read directly: MLflow is slow to load."""
    query = """SELECT experiment_id FROM experiment_tags JOIN runs USING (experiment_id)
               WHERE key = ? AND lifecycle_stage = 'active' ORDER BY start_time DESC LIMIT 1"""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            row = connection.execute(query, [_TAG_PREFIX + _START_VIEW]).fetchone()
    except sqlite3.Error:
        row = None  # the server says what is wrong with it
    options = f"workflowType=machine_learning&viewStateShareKey={_START_VIEW}"
    return f"/#/experiments/{row[0]}/runs?{options}" if row else "/"


def _measurements() -> dict[str, Any]:
    widths = {
        "attributes.`Run Name`": 400,
        "tags.`verdict`": 100,
        "metrics.`speedup`": 100,
        "metrics.`microseconds`": 125,
        "metrics.`tokens_per_sec`": 135,
        "metrics.`gflops`": 100,
        "metrics.`gb_per_sec`": 110,
        "tags.`status`": 110,
        "params.`sweep_run`": 200,
        "params.`backend`": 130,
    }
    axes = {
        "xaxis": {"key": "k", "type": "PARAM"},
        "yaxis": {"key": "microseconds", "type": "METRIC"},
    }
    charts: list[dict[str, Any]] = [
        {"type": "BAR", "metricKey": "gflops"},
        {"type": "BAR", "metricKey": "tokens_per_sec"},
        {"type": "SCATTER", **axes},
        {"type": "BAR", "metricKey": "speedup"},
        {"type": "BAR", "metricKey": "microseconds"},
    ]
    shared = {"metricSectionId": _SECTION, "runsCountToCompare": 100}
    return _table("measurement", widths) | {
        # In any order but by date the list is flat. Ties, which is all of them, go newest first.
        "orderByKey": "tags.`kind`",
        "orderByAsc": True,
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": _SECTION, "name": "Results", "display": True, "isReordered": True}
        ],
        "compareRunCharts": [
            {"uuid": f"{_SECTION}-{number}", **shared, **chart}
            for number, chart in enumerate(charts)
        ],
    }


def _sweeps() -> dict[str, Any]:
    verdicts = ("faster", "slower", "same", "undecided", "failed")
    counts = {f"metrics.`verdicts.{verdict}`": 150 for verdict in verdicts}
    return _table("sweep", {"attributes.`Run Name`": 300, **counts, "params.`arms`": 300})


def _table(kind: str, widths: dict[str, int]) -> dict[str, Any]:
    return {
        "searchFilter": f"tags.kind = '{kind}'",
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
