"""What the backends of both kinds of server share: their cases, metrics and requests."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from pydantic import Field

from orchestrator.errors import UsageError
from orchestrator.runners.llama.settings import LlamaBackend
from orchestrator.runners.server.metrics import OF_REQUESTS
from orchestrator.spec.arms import Arm
from orchestrator.spec.backend import Backend
from orchestrator.spec.cases import Case
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import Plan
from orchestrator.spec.validation import Settings, Text, validate

_OF_THE_RUNNER = ("prompt", "messages", "max_tokens", "n_predict", "stream", "n", "cache_prompt")


class RequestSettings(Settings):
    """What a backend, `vary` or `grid` can set, whatever the server."""

    cache_prompt: bool = False
    ignore_eos: bool = True
    chat: bool = False


class ServerBackend(RequestSettings, Backend):
    RUNNER = "orchestrator.runners.server.runner:ServerRunner"
    METRICS = OF_REQUESTS
    IS_RESIDENT = True
    HAS_OWN_CASES = True
    GRIDDED: ClassVar[type[Settings]] = RequestSettings

    extra_body: dict[Text, Any] = Field(default_factory=dict)
    one_at_a_time: bool = False

    @classmethod
    def listed_out(cls, config: Config, origin: Origin, arms: Sequence[Arm]) -> Config:
        """A model that no server is given must not label the rows."""
        if not any(server_backend(arm).model_keys("any") for arm in arms):
            return config.model_copy(update={"models": {}})
        config = LlamaBackend.listed_out(config, origin, arms)
        for name, model in config.models.items():
            if not model.get("synthetic", {}).get("tokenizer", True):
                raise UsageError(f"models.{name}.synthetic.tokenizer: a server needs one.")
        return config

    @classmethod
    def cases(cls, config: Config, origin: Origin, arms: Sequence[Arm]) -> Iterable[Case]:
        from orchestrator.runners.server.cases import server_cases

        return server_cases(config, origin, arms)

    @property
    def takes_case_model(self) -> bool:
        raise NotImplementedError

    @property
    def runs_alone(self) -> bool:
        """Whether no other server may be loaded beside it."""
        return self.one_at_a_time

    def model_keys(self, of_case: str | None) -> list[str]:
        """Of the `models` that it loads: the one that it serves, then any draft."""
        return [of_case] if of_case and self.takes_case_model else []

    def check_plan(self, plan: Plan) -> None:
        super().check_plan(plan)
        self._refuse_shared_process(plan)

    def with_grid(self, values: dict[str, Any]) -> Self:
        gridded = validate(self.GRIDDED, values, "grid")
        return self.model_copy(update=gridded.model_dump(exclude_unset=True))

    def check(self, where: str) -> None:
        for key in (key for key in _OF_THE_RUNNER if key in self.extra_body):
            raise UsageError(f"{where}.extra_body: {key} is set by the runner.")


def server_backend(arm: Arm) -> ServerBackend:
    if not isinstance(arm.settings, ServerBackend):
        raise UsageError(f"backends.{arm.backend}: it is no server. Put it in a separate sweep.")
    return arm.settings
