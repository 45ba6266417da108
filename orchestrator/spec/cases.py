"""Cases: `models` × `shapes` × `grid`."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from pydantic import BaseModel, ConfigDict

from orchestrator.spec.axes import combinations, refuse_beyond
from orchestrator.spec.config import Config
from orchestrator.spec.validation import Settings, Text, Value, validate
from orchestrator.vocabulary import Params, case_key, describe

MOST_CASES = 10_000


class Case(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    params: Params
    model: str | None = None
    shape: str | None = None
    arms: tuple[str, ...] | None = None
    """Those that compute it, where the sweep has others too."""

    def has_arm(self, name: str) -> bool:
        return self.arms is None or name in self.arms

    def with_params(self, more: Params) -> "Case":
        """Not `model_copy`, which would keep the cached key."""
        return Case(**self.model_dump() | {"params": self.params | more})

    @cached_property
    def key(self) -> str:
        return case_key(self.params)

    @property
    def names(self) -> list[str]:
        """What `only` and `skip` match against."""
        items = [describe({key: value}) for key, value in self.params.items()]
        return [*filter(None, (self.model, self.shape)), *items, describe(self.params)]


class _FlatEntries(Settings):
    models: dict[Text, dict[Text, Value]] = {}  # noqa: RUF012
    shapes: dict[Text, dict[Text, Value]] = {}  # noqa: RUF012


def flat_entries(group: str, entries: object) -> dict[str, Params]:
    """`models` or `shapes`, where each entry is a mapping of plain values."""
    flat: dict[str, Params] = getattr(validate(_FlatEntries, {group: entries}), group)
    return flat


def product_of(
    models: Mapping[str, Params], shapes: Mapping[str, Params], config: Config
) -> Iterator[tuple[str | None, str | None, Params, Params]]:
    """Each model's and shape's name, their own values, and the grid's values for other keys."""
    points = combinations(config.grid, limit=MOST_CASES, noun="cases", key="grid")
    count = (len(models) or 1) * (len(shapes) or 1) * len(points)
    refuse_beyond(MOST_CASES, count, "cases", "models × shapes × grid")
    for model, model_params in models.items() or [(None, {})]:
        for shape, shape_params in shapes.items() or [(None, {})]:
            own = {**model_params, **shape_params}
            for point in points:
                yield model, shape, own, {k: v for k, v in point.items() if k not in own}


def plain_cases(config: Config) -> Iterator[Case]:
    """Without models, shapes or a grid there is one case, with no parameters."""
    models, shapes = flat_entries("models", config.models), flat_entries("shapes", config.shapes)
    for model, shape, own, gridded in product_of(models, shapes, config):
        params = {**({"model": model} if model else {}), **own, **gridded}
        yield Case(params=params, model=model, shape=shape)


def distinct(cases: Iterable[Case]) -> list[Case]:
    by_key: dict[str, Case] = {}
    for case in cases:
        by_key.setdefault(case.key, case)
    return list(by_key.values())
