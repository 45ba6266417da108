"""The cases of a sweep over a kernel workload."""

from collections.abc import Iterator
from dataclasses import asdict

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.cases import Case, flat_entries, product_of
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import validate_dataclass
from orchestrator.vocabulary import Params
from orchestrator.workloads import WORKLOADS, load_workload


def workload_cases(config: Config, origin: Origin) -> Iterator[Case]:
    if config.workload is None or config.workload not in WORKLOADS:
        problem = f"unknown workload '{config.workload}'" if config.workload else "kernels need one"
        raise UsageError(f"workload: {problem}. {suggest(config.workload or '', WORKLOADS)}")
    models, shapes = flat_entries("models", config.models), flat_entries("shapes", config.shapes)
    if not (models or shapes):
        raise UsageError(
            "shapes: the sweep has no cases. Choose a set, such as shapes=llm_decode, or add "
            "one shape: '+shapes.mine={m:1,n:512,k:2048}'."
        )
    case_type = load_workload(config.workload).case_type
    for model, shape, own, gridded in product_of(models, shapes, config):
        where = f"shapes.{shape}" if shape else f"models.{model}"
        try:
            params = asdict(validate_dataclass(case_type, own | gridded, where))
        except UsageError as error:
            raise _blame_grid(error, where, gridded) from None
        yield Case(params={"model": model, **params} if model else params, model=model, shape=shape)


def _blame_grid(error: UsageError, where: str, gridded: Params) -> UsageError:
    message = str(error)
    for key in gridded:
        message = message.replace(f"{where}.{key}:", f"grid.{key}:")
    return UsageError(message)
