"""A JSON Schema for sweep files, made from the models that validate them.

It is for editors, and must never flag a file that works. Hydra merges several files, so no key is
required; and any value may be an interpolation.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from orchestrator.spec.arms import OwnVary
from orchestrator.spec.backend import Backend
from orchestrator.spec.config import Config
from orchestrator.spec.validation import as_list

_SCALAR = {"type": ["string", "number", "boolean"]}
_INTERPOLATION = {"type": "string", "pattern": r"\$\{|^\?\?\?$"}
_OF_HYDRA = {"defaults": {"type": "array"}, "hydra": {"type": "object"}}


class _AsTyped(GenerateJsonSchema):
    """What a file may hold, before the validators have tidied it."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        own = super().generate_inner(schema)
        if "anyOf" in own:  # a bound on the items of a list would count a lone word's letters
            return {key: each for key, each in own.items() if not key.endswith("Length")}
        return own

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {}  # another package's own type

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        keys = super().model_schema(schema)["properties"]
        return _with_only({key: _or_interpolated(own) for key, own in keys.items()})

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        values = self.generate_inner(schema.get("values_schema", core_schema.any_schema()))
        return {"type": "object", "additionalProperties": _or_interpolated(values)}

    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        inner = super().function_before_schema(schema)
        if "json_schema_input_schema" in schema or inner.get("type") == "object" or "$ref" in inner:
            return inner
        if schema["function"]["function"] is as_list:
            items = _or_interpolated(inner["items"])
            return {"anyOf": [items, inner | {"items": items}]}
        return dict(_SCALAR) if inner == {"type": "string"} else {"anyOf": [inner, _SCALAR]}


def sweep_schema(kinds: Mapping[str, type[Backend]]) -> dict[str, Any]:
    models: list[type[BaseModel]] = [Config, OwnVary, *kinds.values()]
    references, document = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_AsTyped
    )
    definitions = document["$defs"]

    def keys_of(model: type[BaseModel]) -> dict[str, Any]:
        name = references[model, "validation"]["$ref"].rpartition("/")[2]
        return dict(definitions[name]["properties"])

    by_kind = {name: keys_of(kind) | keys_of(OwnVary) for name, kind in kinds.items()}
    # Without `runner`, it changes a backend of another file, which may be of any kind.
    any_key: dict[str, Any] = {key: {} for keys in by_kind.values() for key in keys}
    backend = _with_only(any_key | {"runner": _or_interpolated({"enum": sorted(kinds)})})
    backend["allOf"] = [
        {
            "if": {"properties": {"runner": {"const": name}}, "required": ["runner"]},
            "then": _with_only(keys),
        }
        for name, keys in by_kind.items()
    ]
    backends = {"type": "object", "additionalProperties": _or_interpolated(backend)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An orchestrator sweep",
        **_with_only(keys_of(Config) | _OF_HYDRA | {"backends": _or_interpolated(backends)}),
        "$defs": definitions,
    }


def _with_only(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": keys, "additionalProperties": False}


def _or_interpolated(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Not `anyOf`, under which an editor could not say what is wrong."""
    takes_any_text = not schema or schema.get("type") == _SCALAR["type"]
    return dict(schema) if takes_any_text else {"if": _INTERPOLATION, "else": schema}
