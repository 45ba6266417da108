"""The cases of a llama-bench sweep: a model, a test, and the gridded settings."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from orchestrator.errors import UsageError
from orchestrator.llama_output.names import name_of_test
from orchestrator.runners.llama.models import Model
from orchestrator.runners.llama.settings import LlamaBackend, LlamaSettings, have_own_models
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case, product_of
from orchestrator.spec.config import Config
from orchestrator.spec.validation import Integer, Settings, validate
from orchestrator.vocabulary import Params

Tokens = Annotated[Integer, Field(ge=0, le=2**24)]


class _Test(Settings):
    n_prompt: Tokens = 0
    n_gen: Tokens = 0
    n_depth: Tokens = 0

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.n_prompt or self.n_gen):
            raise ValueError("give n_prompt, n_gen or both.")
        return self


def llama_cases(config: Config, arms: Sequence[Arm]) -> Iterator[Case]:
    models = {name: Model(**entry) for name, entry in config.models.items()}
    if not models:
        raise UsageError(
            "models: the sweep has no cases. Choose a model, such as models=smollm2_135m, or add "
            "one: '+models.mine={path:model.gguf}'."
        )
    if not config.shapes:
        raise UsageError(
            "shapes: the sweep has no cases. Choose a set, such as shapes=llama_default, or add "
            "a test: '+shapes.pp64={n_prompt:64}'."
        )
    shapes: dict[str, Params] = {
        name: validate(_Test, entry, f"shapes.{name}").model_dump(exclude_unset=True)
        for name, entry in config.shapes.items()
    }
    of_cases: dict[str, Params] = {} if have_own_models(arms) else {name: {} for name in models}
    for model, shape, own, gridded in product_of(of_cases, shapes, config):
        lengths = {key: gridded.pop(key) for key in _Test.model_fields if key in gridded}
        test = name_of_test(**validate(_Test, own | lengths, "grid").model_dump())
        validate(LlamaSettings, gridded, "grid").check_extra_args("grid")
        named = {"model": models[model].display_name(model)} if model else {}
        yield Case(params={**named, "test": test, **gridded}, model=model, shape=shape)


def gridded_settings(case: Case) -> LlamaSettings:
    own = {key: value for key, value in case.params.items() if key in LlamaSettings.model_fields}
    return validate(LlamaSettings, own, "grid")


def settings_on(case: Case, arm: Arm) -> LlamaBackend:
    """The arm's, with those of `grid`, and with the key of its model or the case's."""
    assert isinstance(arm.settings, LlamaBackend)
    gridded = gridded_settings(case).model_dump(exclude_unset=True)
    return arm.settings.model_copy(update={**gridded, "model": arm.settings.model or case.model})
