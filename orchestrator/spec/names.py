"""Names of backends, models and shapes, which Hydra would split at a dot."""

from collections.abc import Mapping
from typing import Any

from orchestrator.errors import UsageError


def refuse_dotted_names(group: str, entries: Mapping[str, Mapping[str, Any]]) -> None:
    for name, entry in entries.items():
        # `+backends.rocm-7.2.x=1` arrives as {"rocm-7": {"2": {"x": 1}}}.
        parts = [name]
        while tail := next((key for key in entry if _continues_name(key, entry[key])), None):
            parts.append(str(tail))
            entry = entry[tail]
        if "." in (dotted := ".".join(parts)):
            raise UsageError(
                f"{group}.{dotted}: a name cannot hold a dot, which Hydra reads as nesting. "
                f"Write '{dotted.replace('.', '_')}'"
                + (f", with label: '{dotted}' for display." if group != "shapes" else ".")
            )


def _continues_name(key: object, value: object) -> bool:
    return isinstance(value, Mapping) and (str(key)[:1].isdigit() or "runner" in value)
