"""Finding the runner kind that `runner:` names: in a folder of `runners`, or in another package."""

from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules, resolve_name

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.backend import Backend

ENTRY_POINTS = "orchestrator.runners"


@cache
def shipped_kinds() -> dict[str, str]:
    """Each folder names its settings classes in `KINDS`, so that only those in use are imported."""
    folders = iter_modules([str(Path(__file__).parents[1] / "runners")], f"{ENTRY_POINTS}.")
    packages = (import_module(folder.name) for folder in folders if folder.ispkg)
    return {name: at for each in packages for name, at in getattr(each, "KINDS", {}).items()}


def all_kinds() -> dict[str, str]:
    from importlib.metadata import entry_points  # slow: it looks at every installed package

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)} | shipped_kinds()


def find_kind(name: str, where: str) -> type[Backend]:
    reference = shipped_kinds().get(name) or all_kinds().get(name)
    if reference is None:
        raise UsageError(f"{where}: unknown runner '{name}'. {suggest(name, sorted(all_kinds()))}")
    try:
        kind = resolve_name(reference)
    except Exception as error:  # another package's code can raise anything
        raise UsageError(
            f"{where}: the runner '{name}' ({reference}) does not load: "
            f"{type(error).__name__}: {error}"
        ) from None
    if not (isinstance(kind, type) and issubclass(kind, Backend) and hasattr(kind, "RUNNER")):
        raise UsageError(f"{where}: {reference} is no subclass of Backend that names its RUNNER.")
    return kind
