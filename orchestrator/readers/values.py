"""Numbers and settings, as programs print them and as spreadsheets save them again."""

import math
import re
from contextlib import suppress
from statistics import stdev
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.vocabulary import Scalar

_LARGEST = 1e18
_SPACING = re.compile(r"[\s'\u2019]")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")
_COMMA_GROUPS = re.compile(r"\d{1,3}(?:,\d{3})+\.\d*|\d{1,3}(?:,\d{3}){2,}")
_POINT_GROUPS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3}){2,}")
_DECIMAL_COMMA = re.compile(r"-?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+(?:[eE][-+]?\d+)?")
_GROUPED_COUNT = re.compile(r"[1-9]\d{0,2}(?:[.,\s'\u2019]\d{3})+")
_COUNT_KEY = re.compile(r"n_\w+|\w+_(?:size|number|batch)")
_INTEGER = re.compile(r"-?\d{1,18}")
_DECIMAL = re.compile(r"-?\d{1,18}(?:[.,]\d+|(?:[.,]\d+)?E[-+]\d\d)")
_FIGURE = r"\d{1,3}(?:[ \u202f'\u2019]\d{3})+(?![\d])(?:[.,]\d+)?|\d[\d.,]*+(?:[eE][-+]?\d+)?"
# What stands for ± depends on the code pages that the log went through.
_MEAN_AND_DEVIATION = re.compile(
    rf"({_FIGURE})(?:(?! *[-/+] *\d)[^\d.,(\[>→]++({_FIGURE}))?(?! *[kKx×%])[^\d(\[]*(?:[(\[].*)?"
)


def number(value: object, name: str) -> float:
    """Finite and not negative. `name` says where it stands, for the message."""
    text = _SPACING.sub("", str(value))
    if _POINT_GROUPS.fullmatch(text):
        text = text.replace(".", "")
    elif "," in text:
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


def described(listed: object, name: str) -> dict[str, Any]:
    """The fields of a measurement that has these samples."""
    parsed = samples(listed, name)
    deviation = stdev(parsed) if len(parsed) > 1 else None
    return {"samples": parsed, "sample_count": len(parsed), "stddev": deviation}


def mean_and_deviation(cell: object, name: str) -> dict[str, Any]:
    """The fields of a measurement, from `12.5 ± 0.1`. The value is None for other text."""
    match = _MEAN_AND_DEVIATION.fullmatch(str(cell).strip())
    if match is None:
        return {"value": None}
    deviation = number(match[2], name) if match[2] else None
    return {"value": number(match[1], name) or None, "stddev": deviation}


def parameter(value: object) -> Scalar:
    """A number only if it is spelt as one, so that versions 1.1 and 1.10 stay two cases."""
    text = str(value).strip()
    for kind in (int, float):
        with suppress(ValueError):
            if len(text) < 19 and str(parsed := kind(text)) == text and math.isfinite(parsed):
                return parsed
    return text


def named_setting(key: str, value: object) -> Scalar:
    """Where the setting is a count, a spreadsheet's 2,048 can only be 2048."""
    if _COUNT_KEY.fullmatch(key) and _GROUPED_COUNT.fullmatch(str(value).strip()):
        return int(re.sub(r"\D", "", str(value)))
    return setting(value)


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
