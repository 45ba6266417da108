"""Cases: `models` × `shapes` × `grid`."""

from dataclasses import asdict
from functools import cached_property

from pydantic import BaseModel, ConfigDict

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.axes import combinations, refuse_beyond
from orchestrator.spec.config import Config
from orchestrator.spec.validation import Settings, Text, Value, validate, validate_dataclass
from orchestrator.vocabulary import Params, case_key, describe
from orchestrator.workloads import WORKLOADS, load_workload

MOST_CASES = 10_000


class Case(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    params: Params
    model: str | None = None
    shape: str | None = None

    @cached_property
    def key(self) -> str:
        return case_key(self.params)

    @property
    def names(self) -> list[str]:
        """What `only` and `skip` match against."""
        items = [describe({key: value}) for key, value in self.params.items()]
        return [*filter(None, (self.model, self.shape)), *items, describe(self.params)]


class _FlatEntries(Settings):
    models: dict[Text, dict[Text, Value]]
    shapes: dict[Text, dict[Text, Value]]


def expand_cases(config: Config) -> list[Case]:
    """A value in a shape overrides the same key of the model, and both override the grid."""
    if config.workload is None or config.workload not in WORKLOADS:
        raise UsageError(
            f"workload: unknown workload {config.workload!r}. "
            + suggest(config.workload or "", WORKLOADS)
        )
    flat = validate(_FlatEntries, {"models": config.models, "shapes": config.shapes})
    if not (flat.models or flat.shapes):
        raise UsageError(
            "shapes: the sweep has no cases. Choose a set, such as shapes=llm_decode, or add "
            "one shape: '+shapes.mine={m:1,n:512,k:2048}'."
        )
    points = combinations(config.grid, limit=MOST_CASES, noun="cases", key="grid")
    count = (len(flat.models) or 1) * (len(flat.shapes) or 1) * len(points)
    refuse_beyond(MOST_CASES, count, "cases", "models × shapes × grid")

    case_type = load_workload(config.workload).case_type
    cases: dict[str, Case] = {}
    for model, model_params in flat.models.items() or [(None, {})]:
        for shape, shape_params in flat.shapes.items() or [(None, {})]:
            own = model_params | shape_params
            for point in points:
                where = f"shapes.{shape}" if shape else f"models.{model}"
                try:
                    params = asdict(validate_dataclass(case_type, point | own, where))
                except UsageError as error:
                    raise _blame_grid(error, where, point.keys() - own.keys()) from None
                case = Case(
                    params={"model": model, **params} if model else params, model=model, shape=shape
                )
                cases.setdefault(case.key, case)
    return list(cases.values())


def _blame_grid(error: UsageError, where: str, grid_keys: set[str]) -> UsageError:
    message = str(error)
    for key in grid_keys:
        message = message.replace(f"{where}.{key}:", f"grid.{key}:")
    return UsageError(message)
