"""The cases of a server sweep: a model, a load, and the gridded settings."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from orchestrator.errors import UsageError
from orchestrator.llama_output.names import name_of_test, parse_test
from orchestrator.runners.llama.cases import Tokens
from orchestrator.runners.llama.models import Model
from orchestrator.runners.llama.settings import have_own_models
from orchestrator.runners.server.metrics import ITL, ITL_P99, SERVER_RATE, TPOT, TTFT_P99
from orchestrator.runners.server.prompt_file import read_prompts
from orchestrator.runners.server.settings import server_backend
from orchestrator.spec.arms import Arm
from orchestrator.spec.cases import Case, product_of
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import Plan
from orchestrator.spec.validation import Integer, Number, Settings, Text, validate
from orchestrator.stats.tails import FEWEST_FOR_P99
from orchestrator.vocabulary import Params

_REQUESTS_AT_A_RATE = 16
_SLOTS_AT_A_RATE = 4
_MOST_TOKENS = 2**26
_LENGTHS = ("n_prompt", "n_gen", "n_depth")
_PACES = ("concurrency", "rate")


class Load(Settings):
    """A shape: what one wave of requests is like."""

    n_prompt: Tokens = 0
    n_gen: Tokens = 0
    n_depth: Tokens = 0
    prompts: Text | None = None
    concurrency: Annotated[Integer, Field(ge=1, le=512)] | None = None
    rate: Annotated[Number, Field(gt=0, le=10_000)] | None = None
    requests: Annotated[Integer, Field(ge=1, le=10_000)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.prompts and (self.n_prompt or self.n_depth or not self.n_gen):
            raise ValueError("with `prompts`, give n_gen, and neither n_prompt nor n_depth.")
        if not (self.n_prompt or self.n_gen):
            raise ValueError("give n_prompt, n_gen or both.")
        if self.concurrency and self.rate:
            raise ValueError("give concurrency or rate. Together they would hide an overload.")
        if self.count < (self.concurrency or 1):
            raise ValueError("requests must be at least concurrency.")
        if self.count * (self.n_depth + self.n_prompt + self.n_gen) > _MOST_TOKENS:
            raise ValueError(f"the limit is {_MOST_TOKENS:,} tokens in all of its requests.")
        return self

    @classmethod
    def of(cls, case: Case) -> Self:
        lengths = parse_test(str(case.params["test"]))
        assert lengths is not None
        own = {key: value for key, value in case.params.items() if key in cls.model_fields}
        return validate(cls, own | dict(zip(_LENGTHS, lengths, strict=True)))

    @property
    def count(self) -> int:
        return self.requests or (_REQUESTS_AT_A_RATE if self.rate else self.streams)

    @property
    def streams(self) -> int:
        """How many requests a server should be able to work on at once."""
        return self.concurrency or (_SLOTS_AT_A_RATE if self.rate else 1)

    @property
    def params(self) -> Params:
        rest = self.model_dump(exclude=set(_LENGTHS), exclude_none=True)
        pace = {} if self.rate else {"concurrency": self.streams}
        return {"test": name_of_test(self.n_prompt, self.n_gen, self.n_depth), **pace, **rest}


def gridded_values(case: Case) -> Params:
    others = ("model", "test", *Load.model_fields)
    return {key: value for key, value in case.params.items() if key not in others}


def server_cases(config: Config, origin: Origin, arms: Sequence[Arm]) -> Iterator[Case]:
    if not config.shapes:
        raise UsageError(
            "shapes: the sweep has no cases. Choose a set, such as shapes=serve_default, or add "
            "a load: '+shapes.chat={n_prompt:512,n_gen:128,concurrency:4}'."
        )
    models = {name: Model(**config.models[name]) for name in _case_models(config, arms)}
    for name, shape in config.shapes.items():
        if shape.keys() - Load.model_fields:
            validate(Load, shape, f"shapes.{name}")
    files = set()
    for model, shape_name, own, gridded in product_of(
        {m: {} for m in models}, config.shapes, config
    ):
        where = f"shapes.{shape_name}"
        of_load = {key: gridded.pop(key) for key in Load.model_fields if key in gridded}
        if not own.keys().isdisjoint(_PACES):  # a shape's own values come before the grid's
            of_load = {key: value for key, value in of_load.items() if key not in _PACES}
        load = validate(Load, own | of_load, f"{where} × grid" if of_load else where)
        _check_against_plan(load, config.plan, where)
        if load.prompts and load.prompts not in files:
            files.add(load.prompts)
            read_prompts(load.prompts, origin)
        for arm in arms if gridded else ():
            server_backend(arm).with_grid(gridded).check("grid")
        named = {"model": models[model].display_name(model)} if model else {}
        yield Case(params=named | load.params | gridded, model=model, shape=shape_name)


def _case_models(config: Config, arms: Sequence[Arm]) -> list[str]:
    """All but those that belong to an arm, unless a model drafts for itself."""
    backends = {arm.backend: server_backend(arm) for arm in arms}
    of_arms = {key for arm in arms for key in server_backend(arm).model_keys(None)}
    have_own_models(arms)  # refuses a mixture
    if not any(backend.takes_case_model for backend in backends.values()):
        return []
    names = [name for name in config.models if name not in of_arms] or list(config.models)
    if not names:
        raise UsageError(
            "models: the sweep has no cases. Choose a model, such as models=smollm2_135m, or add "
            "one: '+models.mine={path:model.gguf}'."
        )
    for name, backend in backends.items():
        if len(names) > 1 and not backend.takes_case_model:
            raise UsageError(
                f"backends.{name}: it serves a model of its own, and the cases have {len(names)}. "
                "Keep one of them, or put {model} in its `argv`."
            )
    return names


def _check_against_plan(load: Load, plan: Plan, where: str) -> None:
    judged = plan.metrics or ()
    if load.rate and load.count / load.rate >= plan.timeout_s:
        raise UsageError(
            f"{where}: {load.count} requests at {load.rate:g} a second take longer than "
            "plan.timeout_s. Raise that, or give fewer `requests`."
        )
    for name in (m.name for m in (ITL, ITL_P99, TPOT, SERVER_RATE) if m.name in judged):
        if load.n_gen < 2:
            raise UsageError(f"plan.metrics: {name} needs an n_gen of at least 2 in {where}.")
    for metric, each in ((TTFT_P99, 1), (ITL_P99, load.n_gen - 1)):
        if metric.name in judged and plan.samples * load.count * each < FEWEST_FOR_P99:
            raise UsageError(
                f"plan.metrics: there are too few requests for a verdict on {metric.name}, which "
                f"needs {FEWEST_FOR_P99} values in every job. Give {where} `requests: "
                f"{-(-FEWEST_FOR_P99 // (plan.samples * each))}`."
            )
