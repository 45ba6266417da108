"""The top-level config keys. Their defaults are in conf/config.yaml."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from orchestrator.spec.plan import Plan
from orchestrator.spec.ranges import expand_range
from orchestrator.spec.validation import Integer, OneOrMore, Settings, Text, Value
from orchestrator.vocabulary import Scalar, spell


def _distinct(values: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
    [(commonest, times)] = Counter(map(spell, values)).most_common(1)
    if times > 1:
        raise ValueError(f"{commonest} is listed twice. If one is a word, such as 3.10, quote it.")
    return values


_Values = Annotated[OneOrMore[Value], Field(min_length=1), AfterValidator(_distinct)]
Axes = dict[Text, Annotated[_Values, BeforeValidator(expand_range)]]
Entries = dict[Text, dict[Text, Any]]
Name = Annotated[Text, Field(min_length=1, max_length=200)]


class Tracking(Settings):
    enabled: bool
    uri: Text | None
    experiment: Name


class Shard(Settings):
    count: Annotated[Integer, Field(ge=1)]
    index: Annotated[Integer, Field(ge=0)]

    @model_validator(mode="after")
    def _index_is_in_range(self) -> Self:
        if self.index >= self.count:
            raise ValueError(
                f"shard.index ({self.index}) must be under shard.count ({self.count})."
            )
        return self


class Quality(Settings):
    """Its defaults are here too, for configs that were stored without it."""

    text: Text | None = None
    reference: Text | None = None
    context: Annotated[Integer, Field(ge=64, le=2**17, multiple_of=32)] = 512
    chunks: Annotated[Integer, Field(ge=1, le=10_000)] = 16


class Pin(Settings):
    """What a backend's `rev` stood for when the sweep was planned."""

    repo: Text | None
    rev: Text
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
    committed: datetime
    changes: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")] | None = None
    """Identifies what a working tree has on top of the commit."""


class Config(Settings):
    name: Name
    workload: Text | None
    models: Entries
    shapes: Entries
    grid: Axes
    backends: Entries
    vary: Axes
    pinned: tuple[Pin, ...] = ()
    baseline: Text | None
    only: OneOrMore[Text]
    skip: OneOrMore[Text]
    seed: Annotated[Integer, Field(ge=0, lt=2**63)] | None
    plan: Plan
    device: Text | None
    threads: Annotated[Integer, Field(ge=1, le=1024)] | None
    cache: Literal["cold", "warm"]
    quality: Quality = Field(default_factory=Quality)
    sort: Literal["config", "time"]
    dry_run: bool
    gate: Literal[True, False, "strict", "bisect"]
    check: bool
    shard: Shard
    tracking: Tracking
