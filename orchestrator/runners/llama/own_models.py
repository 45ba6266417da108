"""A backend's `model`, which can be given as a key of `models`, a file or a directory."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.errors import UsageError, suggest
from orchestrator.llama_output.names import name_of_model
from orchestrator.runners.llama.models import Model, resolve_models, size_of
from orchestrator.spec.config import Config
from orchestrator.spec.origin import Origin
from orchestrator.vocabulary import spell


def with_models_as_keys(
    config: Config, backends: Sequence[str], origin: Origin, key: str = "model"
) -> Config:
    """Where these backends have a `model`, or vary it. Files become entries of `models`."""
    shelf, vary, entries = _Shelf(config, origin), dict(config.vary), {}
    for name in backends:
        entry, where = dict(config.backends[name]), f"backends.{name}"
        own = entry["vary"] if isinstance(entry.get("vary"), dict) else {}
        if key in own:
            entry["vary"] = own | {key: shelf.keys_of(own[key], f"{where}.vary.{key}")}
        elif key in vary:
            vary[key] = tuple(shelf.keys_of(config.vary[key], f"vary.{key}"))
        elif entry.get(key) is not None:
            entry[key] = shelf.key_of(entry[key], f"{where}.{key}")
        else:
            continue
        if len(config.backends) == 1 and "model" in own | vary and not entry.get("label"):
            entry["label"] = "{model}"
        entries[name] = entry
    if not entries:
        return config
    named = config.quality.reference
    reference = named and shelf.key_of(named, "quality.reference")
    changed = {
        "models": {name: each.model_dump(exclude_none=True) for name, each in shelf.models.items()},
        "backends": config.backends | entries,
        "vary": vary,
        "quality": config.quality.model_copy(update={"reference": reference}),
    }
    return config.model_copy(update=changed)


class _Shelf:
    def __init__(self, config: Config, origin: Origin) -> None:
        self._given, self._origin = config.models, origin
        self._is_wrapped = any(entry.get("wrapper") for entry in config.backends.values())

    @cached_property
    def models(self) -> dict[str, Model]:
        return resolve_models(self._given, self._origin, self._is_wrapped)

    def key_of(self, value: Any, where: str) -> str:
        keys = self.keys_of(value, where)
        if len(keys) != 1:
            raise UsageError(f"{where}: that is {len(keys)} models. Name one, or use `vary.model`.")
        return keys[0]

    def keys_of(self, values: Any, where: str) -> list[str]:
        listed = values if isinstance(values, list | tuple) else [values]
        keys = (key for value in listed for key in self._keys_of(spell(value), where))
        return list(dict.fromkeys(keys))

    def _keys_of(self, value: str, where: str) -> list[str]:
        """A directory's largest model comes first, so that it is the baseline."""
        if value in self.models:
            return [value]
        if value in self._given:
            entries = {value: self._given[value]}
        elif value and (self._origin.find(value) or (self._is_wrapped and "/" in value)):
            label = name_of_model(value.rstrip("/")) or "model"
            entries = {label.replace(".", "_"): {"path": value, "label": label}}
        else:
            raise UsageError(
                f"{where}: '{value}' is no key of `models`, and no file or directory. "
                + suggest(value, self.models)
            )
        found = resolve_models(entries, self._origin, self._is_wrapped)
        keys = sorted(found, key=lambda key: -size_of(str(found[key].path)))
        return [self._add(key, found[key]) for key in keys]

    def _add(self, key: str, model: Model) -> str:
        for other in (other for other, own in self.models.items() if own.path == model.path):
            return other
        if key in self.models:  # the same name in another directory
            label = f"{Path(str(model.path)).parent.name}/{model.label}"
            key, model = label.replace(".", "_"), model.model_copy(update={"label": label})
        if key in self.models:
            raise UsageError(f"models: two files are called {key}. Give each an entry of its own.")
        self.models[key] = model
        return key
