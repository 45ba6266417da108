"""The cases of a sweep over kernels and Python functions."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cache

from pydantic import PydanticUserError

from orchestrator.errors import UsageError
from orchestrator.runners.kernel.gguf_shapes import expand_gguf_shapes
from orchestrator.runners.kernel.python_files import find_workload, load_function
from orchestrator.spec.cases import Case, flat_entries, product_of
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import validate_dataclass
from orchestrator.vocabulary import Params, Scalar
from orchestrator.workloads import WORKLOADS
from orchestrator.workloads.functions import case_type


def workload_cases(config: Config, origin: Origin) -> Iterator[Case]:
    """A case belongs to the sweep's workload, or to the one that its own `workload` key names."""
    models = flat_entries("models", config.models)
    shapes = expand_gguf_shapes(flat_entries("shapes", config.shapes), origin)
    if config.workload in WORKLOADS and not (models or shapes or _grid_has_sizes(config)):
        raise UsageError(
            "shapes: the sweep has no cases. Choose a set, such as shapes=llm_decode, or add "
            "one shape: '+shapes.mine={m:1,n:512,k:2048}'."
        )

    @cache
    def type_of(workload: str, key: str) -> type:
        return case_type(load_function(find_workload(workload, origin, key)))

    for model, shape, own, gridded in product_of(models, shapes, config):
        where = f"shapes.{shape}" if shape else f"models.{model}" if model else "grid"
        params = own | gridded
        named: Params = {"model": model} if model else {}
        if "workload" in params:
            named["workload"] = params.pop("workload")
        if workload := named.get("workload", config.workload):
            key = f"{where}.workload" if "workload" in named else "workload"
            try:
                params = _validated(type_of(str(workload), key), params, where)
            except UsageError as error:
                raise _blame_grid(error, where, gridded) from None
            except (NameError, PydanticUserError):
                raise UsageError(
                    f"{key}: a parameter of {workload}'s function has an annotation that cannot be "
                    "checked. Use int, float, bool, str or Literal, or leave it out."
                ) from None
        yield Case(params=named | params, model=model, shape=shape)


def _grid_has_sizes(config: Config) -> bool:
    return bool(config.grid.keys() & {"n", "k", "tokens"})


def _validated(kind: type, params: Params, where: str) -> Params:
    """With the defaults filled in, where a case can hold them."""
    filled = asdict(validate_dataclass(kind, params, where))
    return {key: value for key, value in filled.items() if isinstance(value, Scalar)}


def _blame_grid(error: UsageError, where: str, gridded: Params) -> UsageError:
    message = str(error)
    for key in gridded:
        message = message.replace(f"{where}.{key}:", f"grid.{key}:")
    if message.endswith("this key is required."):
        message += " The workload's parameters are the keys of a case, except `rng` and `threads`."
    return UsageError(message)
