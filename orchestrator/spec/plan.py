"""The repetition plan."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from orchestrator.spec.validation import Integer, Number, OneOrMore, Settings, Text
from orchestrator.vocabulary import Order

MOST_REPETITIONS = 100_000
SHORTEST_SLICED_S = 0.02
_USUAL_MIN_BLOCKS = 5
_MOST_METRICS = 32
A_YEAR_S = 365 * 24 * 3600
_A_WEEK_S = 7 * 24 * 3600


def _count_or(*words: str, least: int) -> BeforeValidator:
    def check(value: object) -> object:
        if value in words or (type(value) is int and least <= value <= MOST_REPETITIONS):
            return value
        raise ValueError(
            f"should be {', '.join(map(repr, words))} or a whole number from {least} to "
            f"{MOST_REPETITIONS}, not {value!r}."
        )

    return BeforeValidator(check, json_schema_input_type=int | Literal[words])


Count = Annotated[Integer, Field(ge=1, le=MOST_REPETITIONS)]
Seconds = Annotated[Number, Field(ge=0, le=_A_WEEK_S)]


class Plan(Settings):
    """The defaults are in conf/config.yaml, where Hydra needs them."""

    order: Order
    max_blocks: Count
    min_blocks: Annotated[Count, WithJsonSchema({"type": ["integer", "null"], "minimum": 1})]
    budget_s: Annotated[Number, Field(gt=0, le=A_YEAR_S)] | None
    warmup: Annotated[int | Literal["auto", "once"], _count_or("auto", "once", least=0)]
    samples: Count
    launches: Annotated[int | Literal["auto"], _count_or("auto", least=1)]
    min_time_s: Seconds
    timeout_s: Annotated[Seconds, Field(gt=0)]
    cooldown_s: Seconds
    retries: Annotated[Integer, Field(ge=0, le=100)]
    alpha: Annotated[Number, Field(ge=1e-9, le=0.5)]
    margin: Annotated[Number, Field(ge=0, lt=1)]
    precision: Annotated[Number, Field(gt=0, lt=1)] | None
    tests_per_process: Literal["one", "all", "auto"] = "one"
    race: bool = False
    search: bool = False
    limits: dict[Text, Annotated[Number, Field(gt=0)]] = Field(default_factory=dict)
    """By metric, the worst value with which an arm can win a search."""
    recover: Text | None = None
    build_timeout_s: Annotated[Seconds, Field(gt=0)] = 3600
    rounds: Annotated[int | Literal["auto"], _count_or("auto", least=1)] | None = 1
    """None leaves it to the runner kinds. A stored plan without the key had 1."""
    metrics: Annotated[OneOrMore[Text], Field(min_length=1, max_length=_MOST_METRICS)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_min_blocks(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and raw.get("min_blocks") is None:
            most = raw.get("max_blocks")
            fewest = min(most, _USUAL_MIN_BLOCKS) if isinstance(most, int) else _USUAL_MIN_BLOCKS
            return {**raw, "min_blocks": fewest}
        return raw

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.min_blocks > self.max_blocks:
            raise ValueError(
                f"plan.min_blocks ({self.min_blocks}) is above plan.max_blocks ({self.max_blocks})."
            )
        for key in (key for key in ("race", "search") if getattr(self, key)):
            if self.min_blocks == self.max_blocks or self.order == "sequential":
                raise ValueError(
                    f"plan.{key} needs interleaved blocks, and plan.max_blocks above "
                    "plan.min_blocks."
                )
        if self.order == "sequential" and self.rounds not in (None, 1):
            raise ValueError("plan.rounds needs interleaved blocks, and plan.order is sequential.")
        if self.order == "sliced" and self.rounds not in (None, 1):
            raise ValueError("plan.rounds does not go with plan.order=sliced. Use plan.samples.")
        if self.metrics and len(set(self.metrics)) < len(self.metrics):
            raise ValueError("plan.metrics lists a metric twice.")
        if self.min_time_s >= self.timeout_s:
            raise ValueError(
                f"plan.min_time_s ({self.min_time_s:g}) must be under plan.timeout_s "
                f"({self.timeout_s:g}), or every job would time out."
            )
        return self

    @model_validator(mode="after")
    def _check_search(self) -> Self:
        if self.search and self.race:
            raise ValueError("plan.search and plan.race both choose a leader. Keep one of them.")
        if self.search and self.tests_per_process == "all":
            raise ValueError("plan.search needs plan.tests_per_process=one.")
        if self.limits and not self.search:
            raise ValueError("plan.limits is for a search. Add plan.search=true.")
        return self

    @property
    def has_rounds(self) -> bool:
        """Whether a block may have several, which then share the luck of its loading."""
        return self.rounds != 1

    @property
    def job_warmup(self) -> int | Literal["auto"]:
        """What every job discards. `once` is the runner's business."""
        return 0 if self.warmup == "once" else self.warmup

    def most_blocks(self, arm_count: int) -> int:
        """Blocks beyond `min_blocks` are run only while there is something to wait for."""
        has_goal = arm_count > 1 or self.precision is not None
        return self.max_blocks if has_goal and self.order != "sequential" else self.min_blocks
