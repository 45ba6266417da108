"""Finding runs in the store, and the tags by which they are recognised. Imports MLflow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities import LifecycleStage, ViewType
from mlflow.entities import Run as Stored

SWEEP_ID = "sweep_id"
CONTENT = "sync.content"
"""The id of a file's content, where that is no longer its `sweep_id`."""
REPLACED = "sync.replaced"

# The slowest pace that counts as healthy.
CALL_S = 0.2
_RUN_READ_S = 0.01
_PAGE = 200


@dataclass(frozen=True)
class Experiment:
    client: MlflowClient
    id: str
    progress: Callable[[float], None]
    """Hears of each call, with the seconds that a healthy store may need for it."""

    def search(self, query: str) -> Iterator[Stored]:
        """Deleted runs too."""
        token = None
        while True:
            page = self.client.search_runs([self.id], query, ViewType.ALL, _PAGE, page_token=token)
            self.progress(CALL_S + _RUN_READ_S * len(page))
            yield from page
            if not (token := page.token):
                return


def is_deleted(run: Stored) -> bool:
    return bool(run.info.lifecycle_stage == LifecycleStage.DELETED)
