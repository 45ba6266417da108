"""The models of a sweep's cases and arms, on disk."""

from collections.abc import Callable, Sequence

from orchestrator.runners.llama.fetch import fetch
from orchestrator.runners.llama.models import Model
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.spec.arms import Arm
from orchestrator.spec.sweep import Sweep
from orchestrator.vocabulary import Params


class ModelFiles:
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self.paths: dict[str, str] = {}
        """By key of `models`, once they are fetched."""

    def fetch(self, say: Callable[[str], None], more: Sequence[str] = ()) -> dict[str, Params]:
        """Only those that are used. Returns what identifies each."""
        sweep = self._sweep
        keys = [case.model for case in sweep.cases]
        keys += [arm.settings.model for arm in sweep.arms if isinstance(arm.settings, LlamaBackend)]
        used = dict.fromkeys(filter(None, [*keys, *more, sweep.config.quality.reference]))
        models = {key: fetch(key, self._model(key), say) for key in used}
        self.paths = {key: str(facts["path"]) for key, facts in models.items()}
        return models

    def name_of(self, key: str) -> str:
        return self._model(key).display_name(key)

    def identity(self, arm: Arm) -> Params:
        """Of an arm with a model of its own."""
        key = arm.settings.model if isinstance(arm.settings, LlamaBackend) else None
        return {"model": self.name_of(key)} if key else {}

    def _model(self, key: str) -> Model:
        return Model(**self._sweep.config.models[key])
