"""Numbers and settings, as programs print them and as spreadsheets save them again."""

import math
import re

from orchestrator.errors import UsageError
from orchestrator.vocabulary import Scalar

_LARGEST = 1e18
_SPACING = re.compile(r"[\s'\u2019]")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_COMMA_GROUPS = re.compile(r"\d{1,3}(?:,\d{3})+\.\d*|\d{1,3}(?:,\d{3}){2,}")
_DECIMAL_COMMA = re.compile(r"-?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+(?:[eE][-+]?\d+)?")
_GROUPED_COUNT = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+")
_INTEGER = re.compile(r"-?\d{1,18}")
_DECIMAL = re.compile(r"-?\d{1,18}[.,]\d+")


def number(value: object, name: str) -> float:
    """Finite and not negative. `name` says where it stands, for the message."""
    text = _SPACING.sub("", str(value))
    if "," in text:
        if _AMBIGUOUS.fullmatch(text):
            raise UsageError(
                f"{name} is '{value}', whose comma may mark decimals or thousands. "
                "Save the file with a decimal point and no grouping."
            )
        if _COMMA_GROUPS.fullmatch(text):
            text = text.replace(",", "")
        elif _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(".", "").replace(",", ".")
    try:
        parsed = float(text)
    except ValueError:
        parsed = math.nan
    if not (parsed == 0 or 1 / _LARGEST < parsed < _LARGEST):
        raise UsageError(f"{name} should be a positive number, not {str(value)[:40]!r}.")
    return parsed


def count(value: object, name: str) -> int:
    text = _SPACING.sub("", str(value))
    parsed = number(re.sub(r"[.,]", "", text) if _GROUPED_COUNT.fullmatch(text) else text, name)
    if not parsed.is_integer():
        raise UsageError(f"{name} should be a whole number, not {value!r}.")
    return int(parsed)


def samples(values: object, name: str) -> list[float]:
    if not isinstance(values, list) or not values:
        raise UsageError(f"{name} should be a list of samples.")
    parsed = [number(value, f"{name}[{index}]") for index, value in enumerate(values)]
    if 0 in parsed:
        raise UsageError(f"{name}[{parsed.index(0)}] should be a positive number, not 0.")
    return parsed


def setting(value: object) -> Scalar:
    """One spelling for what formats write as `true`, `1` or `"1"`."""
    text = str(value).strip()
    if text.lower() in ("true", "false"):
        return int(text.lower() == "true")
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        parsed = float(text.replace(",", "."))
        return int(parsed) if parsed.is_integer() else parsed
    return text
