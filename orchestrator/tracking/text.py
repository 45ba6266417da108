"""Fitting names and values into what MLflow accepts."""

import math
import re
from collections.abc import Mapping
from typing import Any

from orchestrator.vocabulary import Scalar, spell

_LONGEST_KEY = 250
_LONGEST_NAME = 250
_LONGEST_PARAM = 6000
LONGEST_TAG = 5000  # a server before MLflow 2.17 takes no more


def legal_key(key: str) -> str:
    return re.sub(r"[^\w. -]|^\.", "_", key)[:_LONGEST_KEY]


def run_name(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))[:_LONGEST_NAME]


def as_params(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested keys are joined with dots, and what is empty is left out."""
    flat: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, list) and value and all(isinstance(v, Mapping) for v in value):
            value = dict(enumerate(value))
        if isinstance(value, Mapping):
            flat |= as_params(value, f"{prefix}{key}.")
        elif value not in (None, "", []):
            text = spell(value) if isinstance(value, Scalar) else str(value)
            flat[legal_key(f"{prefix}{key}")] = text[:_LONGEST_PARAM]
    return flat


def as_metrics(values: Mapping[str, Any]) -> dict[str, float]:
    """Finite numbers only: MLflow would store an unbounded interval's end as 1.8e308."""
    return {
        key: float(value)
        for key, value in values.items()
        if isinstance(value, int | float) and math.isfinite(value)
    }


def as_tags(values: Mapping[str, Scalar | None]) -> dict[str, str | None]:
    return {key: spell(value)[:LONGEST_TAG] if value else None for key, value in values.items()}
