"""The settings of `llama_server` backends."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import Field

from orchestrator.errors import UsageError
from orchestrator.runners.llama.own_models import with_models_as_keys
from orchestrator.runners.llama.settings import FOOTPRINT, LlamaBackend, LlamaSettings, Size
from orchestrator.runners.server.metrics import OF_REQUESTS
from orchestrator.runners.server.settings import RequestSettings, ServerBackend
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.tuning import Goal
from orchestrator.spec.validation import Integer, Number, Text

GPU_BUFFERS = "gpu_buffer_bytes"
_FLAGS_OF_THE_RUNNER = {
    ("-m", "--model", "-hf", "-hfr", "--hf-repo", "-hff", "--hf-file"): "`models`",
    ("-n", "--predict", "--n-predict"): "`shapes`",
    ("-c", "--ctx-size"): "`n_ctx`",
    ("-np", "--parallel"): "`parallel`",
    ("-md", "--model-draft", "--spec-draft-model"): "`draft_model`",
    ("--host", "--port", "--api-key", "--api-key-file", "--api-prefix"): "`runner: openai_server`",
}


class LlamaServerSettings(RequestSettings, LlamaSettings):
    parallel: Annotated[Integer, Field(ge=1, le=512)] | None = None
    n_ctx: Size | None = None
    threads_batch: Annotated[Integer, Field(ge=1, le=4096)] | None = None
    n_cpu_moe: Annotated[Integer, Field(ge=0, le=100_000)] | None = None
    draft_max: Annotated[Integer, Field(ge=0, le=1024)] | None = None
    draft_p_min: Annotated[Number, Field(ge=0, le=1)] | None = None
    spec_type: Text | None = None

    def check_extra_args(self, where: str) -> None:
        for flags, instead in _FLAGS_OF_THE_RUNNER.items():
            for flag in set(flags) & set(self.extra_args):
                raise UsageError(f"{where}.extra_args: {flag} is set by the runner; use {instead}.")


class LlamaServerBackend(ServerBackend, LlamaServerSettings, LlamaBackend):
    METRICS = (*OF_REQUESTS, *FOOTPRINT)
    FACTS = (GPU_BUFFERS,)
    GRIDDED = LlamaServerSettings

    binary: Annotated[Text, Field(min_length=1)] = "llama-server"
    draft_model: Text | None = None

    @classmethod
    def config_to_tune(cls, goal: Goal, origin: Origin) -> dict[str, Any]:
        from orchestrator.runners.server.tuning import config_to_tune

        return config_to_tune(goal, origin)

    @classmethod
    def diagnose(cls) -> dict[str, str]:
        return {}

    @classmethod
    def before_arms(cls, config: Config, backends: Sequence[str], origin: Origin) -> Config:
        config = super().before_arms(config, backends, origin)
        return with_models_as_keys(config, backends, origin, "draft_model")

    @property
    def takes_case_model(self) -> bool:
        return self.model is None

    @property
    def runs_alone(self) -> bool:
        """Hooks change the machine for one arm, and --fit goes by the memory that is left."""
        fits = any(
            flag in ("-fit", "--fit") and to != "off" for flag, to in pairwise(self.extra_args)
        )
        return bool(self.one_at_a_time or self.prepare or self.cleanup or fits)

    def model_keys(self, of_case: str | None) -> list[str]:
        return [key for key in (self.model or of_case, self.draft_model) if key]

    @property
    def speculates(self) -> bool:
        is_asked = self.draft_model or self.spec_type not in (None, "none")
        return bool(is_asked) and self.draft_max != 0 and self.spec_type != "none"

    def check(self, where: str) -> None:
        super().check(where)
        self.check_extra_args(where)
        if self.draft_max and not (self.draft_model or self.spec_type):
            raise UsageError(f"{where}.draft_max: it needs a `draft_model` or a `spec_type`.")

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        self.check(where)
        for name in self.env if config.quality.text else ():
            if name.startswith("LLAMA_ARG_CACHE_TYPE_"):
                raise UsageError(
                    f"{where}.env: quality.text would miss what {name} loses. "
                    "Use `type_k` and `type_v`."
                )
        return super().resolve(config, origin, where)
