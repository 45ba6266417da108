"""MLflow's server with one page more, which `orchestrator ui` starts. Imports MLflow.

The UI drops a saved view on Back and on a reload, and falls back on the view that the browser
keeps. So this page, which only the same server can offer, makes that one equal to ours.
"""

import json
import os
from importlib.resources import files
from typing import Any

from mlflow import MlflowClient
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from orchestrator.tracking.store import START_PAGE, STORE_VARIABLE
from orchestrator.tracking.views import START_VIEW, state_of


def create_app() -> Any:
    from mlflow.server.fastapi_app import app

    app.router.routes.insert(0, Route(START_PAGE, _start_page))
    return app


def _start_page(_: Request) -> HTMLResponse:
    client = MlflowClient(os.environ[STORE_VARIABLE])
    states = {
        experiment.experiment_id: state
        for experiment in client.search_experiments()
        if (state := state_of(experiment.tags.get(START_VIEW, "")))
    }
    newest = client.search_runs(list(states), max_results=1) if states else []
    start = {"states": states, "experiment": newest[0].info.experiment_id if newest else None}
    page = files(__package__).joinpath("start.html").read_text()
    page = page.replace("START", json.dumps(start).replace("<", "\\u003c"))
    return HTMLResponse(page, headers={"Cache-Control": "no-store"})
