"""The settings of `llama_bench` backends."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field

from orchestrator.errors import UsageError
from orchestrator.llama_output.names import name_of_model, shared_stem
from orchestrator.runners.llama.models import Model, as_first_written, resolve_models
from orchestrator.runners.llama.own_models import with_models_as_keys
from orchestrator.spec.arms import Arm
from orchestrator.spec.backend import Backend
from orchestrator.spec.cases import Case
from orchestrator.spec.commands import Command, Environment, Words, check_command
from orchestrator.spec.config import Config, Quality
from orchestrator.spec.metrics import (
    BUFFER_BYTES,
    CPU_SECONDS,
    JOULES_PER_TOKEN,
    KL_DIVERGENCE,
    LOAD_SECONDS,
    PEAK_MEMORY,
    PEAK_VRAM,
    TOKENS_PER_SEC,
    Metric,
)
from orchestrator.spec.origin import Origin
from orchestrator.spec.plan import Plan
from orchestrator.spec.validation import Integer, Settings, Text
from orchestrator.system.resources import CPU, of_a_program
from orchestrator.vocabulary import Params, case_key

_FLAGS_OF_THE_RUNNER = {
    ("-m", "--model", "-hf", "-hfr", "--hf-repo", "-hff", "--hf-file"): "`models`",
    ("-p", "--n-prompt", "-n", "--n-gen", "-pg", "-gp", "-d", "--n-depth"): "`shapes`",
    ("-r", "--repetitions"): "`plan.samples`",
    ("-o", "--output"): "`report --format`",
}
_OF_A_WHOLE_PROCESS = (PEAK_MEMORY.name, PEAK_VRAM.name, CPU_SECONDS.name)
FOOTPRINT = (PEAK_MEMORY, PEAK_VRAM, BUFFER_BYTES, LOAD_SECONDS, JOULES_PER_TOKEN, KL_DIVERGENCE)
"""What a model costs, beside its speed."""


def _on_or_off(value: object) -> object:
    word = str(value).lower()
    return {"1": "on", "true": "on", "0": "off", "false": "off", "-1": "auto"}.get(word, word)


Size = Annotated[Integer, Field(ge=1, le=2**24)]
CacheType = Annotated[str, Field(pattern=r"^\w+$")]


class LlamaSettings(Settings):
    """What a backend, `vary` or `grid` can set. None leaves the build's default."""

    threads: Annotated[Integer, Field(ge=1, le=4096)] | None = None
    n_gpu_layers: Annotated[Integer, Field(ge=0, le=100_000)] | None = None
    flash_attn: Annotated[Literal["on", "off", "auto"], BeforeValidator(_on_or_off)] | None = None
    mmap: Annotated[Literal["on", "off"], BeforeValidator(_on_or_off)] | None = None
    n_batch: Size | None = None
    n_ubatch: Size | None = None
    type_k: CacheType | None = None
    type_v: CacheType | None = None
    rpc: Text | None = None
    extra_args: Words = ()

    def check_extra_args(self, where: str) -> None:
        for flags, instead in _FLAGS_OF_THE_RUNNER.items():
            for flag in set(flags) & set(self.extra_args):
                raise UsageError(f"{where}.extra_args: {flag} is set by the runner; use {instead}.")


class LlamaBackend(LlamaSettings, Backend):
    RUNNER = "orchestrator.runners.llama.runner:LlamaRunner"
    METRICS: ClassVar[tuple[Metric, ...]] = (TOKENS_PER_SEC, *FOOTPRINT, CPU_SECONDS)
    HAS_OWN_CASES = True

    binary: Annotated[Text, Field(min_length=1)] = "llama-bench"
    model: Text | None = None
    """A key of `models`, by the time that it is validated."""
    env: Environment = Field(default_factory=dict)
    wrapper: Words = ()
    expect_backend: Text | None = None
    prepare: Command | None = None
    cleanup: Command | None = None

    @classmethod
    def before_arms(cls, config: Config, backends: Sequence[str], origin: Origin) -> Config:
        return with_models_as_keys(config, backends, origin)

    @classmethod
    def with_stored_defaults(cls, config: Config) -> Config:
        models = {name: as_first_written(entry) for name, entry in config.models.items()}
        return config.model_copy(update={"models": models})

    @classmethod
    def listed_out(cls, config: Config, origin: Origin, arms: Sequence[Arm]) -> Config:
        wrapped = any(isinstance(arm.settings, cls) and arm.settings.wrapper for arm in arms)
        models = resolve_models(config.models, origin, wrapped)
        listed = {name: model.model_dump(exclude_none=True) for name, model in models.items()}
        changed = {"quality": _found_quality(config, origin, arms), "plan": _settled(config, arms)}
        return config.model_copy(update={"models": listed, **changed})

    @classmethod
    def cases(cls, config: Config, origin: Origin, arms: Sequence[Arm]) -> Iterable[Case]:
        from orchestrator.runners.llama.cases import llama_cases

        return llama_cases(config, arms)

    @classmethod
    def group_key(cls, case: Case, plan: Plan) -> str:
        if plan.tests_per_process == "one":
            return case.key
        return case_key({key: value for key, value in case.params.items() if key != "test"})

    @classmethod
    def diagnose(cls) -> Mapping[str, str]:
        from orchestrator.runners.llama.build import build_on_path

        return {"llama-bench": build_on_path()}

    def check_plan(self, plan: Plan) -> None:
        self._refuse_warmup_once(plan)
        judged = plan.metrics or ()
        if KL_DIVERGENCE.name in judged:
            raise UsageError(
                f"plan.metrics: {KL_DIVERGENCE.name} is the same in every job, so it needs no "
                "verdict. Give quality.text=FILE, and the report has it."
            )
        if JOULES_PER_TOKEN.name in judged and (self.wrapper or self.rpc):
            raise UsageError(
                f"plan.metrics: with a `wrapper` or `rpc` the work may be on another machine, so "
                f"{JOULES_PER_TOKEN.name} is not measured. Run the sweep where llama.cpp runs."
            )
        for name in (name for name in _OF_A_WHOLE_PROCESS if name in judged):
            if self.wrapper:
                raise UsageError(
                    f"plan.metrics: behind a `wrapper`, {name} would be the wrapper's and not "
                    "llama-bench's. Run the sweep where llama-bench runs."
                )
            if plan.tests_per_process == "all":
                raise UsageError(
                    f"plan.metrics: {name} is that of a whole process, so it needs "
                    "plan.tests_per_process=one."
                )

    def shown_values(self, config: Config, varied: Params) -> Params:
        if self.model not in config.models:
            return {}
        model = Model(**config.models[self.model])
        name = model.display_name(self.model)
        others = [key for key in config.vary.get("model", ()) if key in config.models]
        if self.model in others and name == name_of_model(model.path or ""):  # nobody chose it
            names = [Model(**config.models[str(key)]).display_name(str(key)) for key in others]
            name = name.removeprefix(shared_stem(names))
        return {"model": name} if "model" in varied or model.synthetic else {}

    def resources(self) -> frozenset[str]:
        return frozenset([CPU]) if self.n_gpu_layers == 0 else of_a_program(self.env)

    def missing_programs(self) -> Iterable[str]:
        is_there = self.wrapper or shutil.which(self.binary, path=self.env.get("PATH"))
        return () if is_there else [self.binary]

    def resolve(self, config: Config, origin: Origin, where: str) -> Self:
        self.check_extra_args(where)
        for key in ("prepare", "cleanup"):
            if (command := getattr(self, key)) is not None:
                check_command(command, shell=False, where=f"{where}.{key}")
        binary = self.binary
        if "/" in binary and (not self.wrapper or origin.find(binary)):
            binary = str(origin.find(binary) or origin.directories[0] / Path(binary).expanduser())
        return self.model_copy(update={"binary": binary, "threads": self.threads or config.threads})


def have_own_models(arms: Sequence[Arm]) -> bool:
    """Then the cases have none."""
    llamas = [(arm, own.model) for arm in arms if isinstance(own := arm.settings, LlamaBackend)]
    owner = next((arm for arm, model in llamas if model), None)
    for arm in (arm for arm, model in llamas if owner and not model):
        raise UsageError(
            f"backends.{arm.backend}.model: this key is required, since "
            f"{owner and owner.backend} has a model of its own. Give every backend one, or none."
        )
    return owner is not None


def _found_quality(config: Config, origin: Origin, arms: Sequence[Arm]) -> Quality:
    asked = config.quality
    if asked.reference and not (asked.text and have_own_models(arms)):
        raise UsageError(
            "quality.reference: it needs quality.text, and arms with models of their own, as with "
            "'+vary.model=[q8.gguf,q4.gguf]'."
        )
    if asked.text is None:
        return asked
    if (found := origin.find(asked.text)) is None or not found.is_file():
        raise UsageError(f"quality.text: there is no file {asked.text}.")
    return asked.model_copy(update={"text": str(found)})


def _settled(config: Config, arms: Sequence[Arm]) -> Plan:
    """`auto` stays only where tests can share a process and lose nothing."""
    plan = config.plan
    can_share = (
        all(arm.settings.runner == "llama_bench" for arm in arms)
        and config.shard.count == 1
        and not (plan.search or plan.cooldown_s)
        and set(plan.metrics or ()).isdisjoint(_OF_A_WHOLE_PROCESS)
    )
    if can_share or plan.tests_per_process != "auto":
        return plan
    return plan.model_copy(update={"tests_per_process": "one"})
