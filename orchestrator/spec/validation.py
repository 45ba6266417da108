"""Typed settings, and pydantic's complaints as messages that name the key and the cure."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Strict,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from orchestrator.errors import UsageError, suggest
from orchestrator.vocabulary import Scalar, spell

T = TypeVar("T")


def as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: object) -> object:
    return spell(value) if isinstance(value, Scalar) else value


def _scalar(value: object) -> object:
    if not isinstance(value, Scalar):
        raise ValueError(f"should be a number, a word, true or false, not {value!r}")
    return value


# Strict, or `true` would pass for 1.
Integer = Annotated[int, Strict()]
Number = Annotated[float, Strict()]
Text = Annotated[str, BeforeValidator(_as_text)]
Value = Annotated[Scalar, BeforeValidator(_scalar)]
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(as_list)]


class UnknownKeyError(ValueError):
    def __init__(self, key: str, known: Iterable[str]) -> None:
        is_half_a_call = key.count(")") > key.count("(")
        advice = "YAML splits at a comma inside {…}: put the value in quotes."
        super().__init__(f"unknown key. {advice if is_half_a_call else suggest(key, known)}")
        self.key = key


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, raw: Any) -> Any:
        if isinstance(raw, Mapping):
            for key in raw:
                if key not in cls.model_fields:
                    raise UnknownKeyError(str(key), cls.model_fields)
        return raw


S = TypeVar("S", bound=Settings)


def validate(kind: type[S], raw: object, where: str = "") -> S:
    """`where` is the dotted key under which the user wrote `raw`."""
    try:
        return kind.model_validate(raw)
    except ValidationError as error:
        raise UsageError(_explain(error.errors()[0], where)) from None


def validate_dataclass(kind: type[T], raw: Mapping[str, Scalar], where: str) -> T:
    """For types that the kernel worker loads too, and that therefore do without pydantic."""
    known = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for key in raw:
        if key not in known:
            raise UsageError(f"{where}.{key}: {UnknownKeyError(key, known)}")
    try:
        return TypeAdapter(kind).validate_json(json.dumps(raw), strict=True)
    except ValidationError as error:
        raise UsageError(_explain(error.errors()[0], where)) from None


def _explain(error: ErrorDetails, where: str) -> str:
    context = error.get("ctx", {})
    path = [where, *map(str, error["loc"])]
    if isinstance(cause := context.get("error"), UnknownKeyError):
        path.append(cause.key)
    if cause is not None:
        problem = str(cause)
    elif error["type"] == "literal_error":
        choices = [word.strip("'") for word in re.findall(r"'[^']*'|\d+", context["expected"])]
        problem = f"unknown value {error['input']!r}. {suggest(str(error['input']), choices)}"
    elif error["type"] == "missing":
        problem = "this key is required."
    elif error["type"] in ("model_type", "dict_type"):
        problem = f"should be a mapping of keys to values, not {error['input']!r}."
    else:
        problem = f"{error['msg'].removeprefix('Input ')}, not {error['input']!r}."
    key = ".".join(part for part in path if part)
    return f"{key}: {problem}" if key else problem
