"""Arms: `backends` × `vary`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.axes import combinations, refuse_beyond
from orchestrator.spec.backend import Backend
from orchestrator.spec.config import Axes, Config
from orchestrator.spec.kinds import all_kinds, find_kind
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import OneOrMore, Settings, Text, Value, validate
from orchestrator.vocabulary import Params, describe, spell

MOST_ARMS = 1_000
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True)
class Arm:
    backend: str
    varied: Params
    settings: Backend
    shares_label: bool = False

    @property
    def name(self) -> str:
        return _with_values(self.backend, self.varied)

    @property
    def label(self) -> str:
        if not self.shares_label:
            return self._given_label
        is_template = _PLACEHOLDER.search(self.settings.label or "")
        return f"{self._given_label} ({self.name if is_template else self.backend})"

    @property
    def names(self) -> list[str]:
        """What `baseline`, `only` and `skip` match against."""
        items = [describe({key: value}) for key, value in self.varied.items()]
        labels = [self._given_label, self.settings.label or self.backend]
        return [self.name, self.backend, *items, *labels, *[self.label] * self.shares_label]

    @property
    def _given_label(self) -> str:
        """`{KEY}` stands for a varied value. The values that it leaves out follow it."""
        template = self.settings.label or self.backend
        stem = _PLACEHOLDER.sub(lambda m: spell(self.varied.get(m[1], m[0])), template)
        rest = {key: value for key, value in self.varied.items() if f"{{{key}}}" not in template}
        return _with_values(stem, rest)


def _with_values(stem: str, values: Params) -> str:
    return f"{stem}:{describe(values, ',')}" if values else stem


class _OwnVary(Settings):
    vary: Axes
    exclude: OneOrMore[dict[Text, Value]]


def expand_arms(config: Config, origin: Origin) -> list[Arm]:
    if not config.backends:
        raise UsageError(
            "backends: the sweep has no arms. Choose a sweep, such as +sweep=gemv, or some "
            "backends, such as 'backends=[opencl_simple,opencl_tuned]'."
        )
    arms: dict[str, Arm] = {}
    for name, entry in config.backends.items():
        where = f"backends.{name}"
        kind = _backend_type(name, entry, config)
        raw = {key: value for key, value in entry.items() if key not in _OwnVary.model_fields}
        for varied in _variants(entry, config, where):
            settings = validate(kind, kind.with_values(raw, varied), where)
            arm = Arm(name, varied, settings.resolve(config, origin, where))
            arms.setdefault(arm.name, arm)
        refuse_beyond(MOST_ARMS, len(arms), "arms", "backends × vary")
    if not arms:
        raise UsageError("backends: `exclude` leaves the sweep with no arms.")
    return _told_apart(list(arms.values()))


def _told_apart(arms: list[Arm]) -> list[Arm]:
    """A label that looks like another arm's gets its backend's name."""
    looks = [" ".join(arm.label.split()) for arm in arms]
    counts = Counter(looks)
    return [
        replace(arm, shares_label=counts[look] > 1 and arm.label != arm.name)
        for arm, look in zip(arms, looks, strict=True)
    ]


def _backend_type(name: str, entry: dict[str, Any], config: Config) -> type[Backend]:
    if "runner" not in entry:
        message = f"backends.{name}.runner: this key is required: {', '.join(sorted(all_kinds()))}."
        if whole := [other for other, raw in config.backends.items() if "runner" in raw]:
            message += f" Or is the backend's name misspelt? {suggest(name, whole)}"
        raise UsageError(message)
    return find_kind(str(entry["runner"]), f"backends.{name}.runner")


def _variants(entry: dict[str, Any], config: Config, where: str) -> Iterator[Params]:
    raw = {"vary": entry.get("vary", {}), "exclude": entry.get("exclude", [])}
    own = validate(_OwnVary, raw, where)
    axes = config.vary | own.vary
    if fixed := axes.keys() & {"runner", "label"}:
        raise UsageError(f"vary.{fixed.pop()}: this cannot be varied. Add another backend instead.")
    for key in (key for excluded in own.exclude for key in excluded if key not in axes):
        raise UsageError(f"{where}.exclude: '{key}' is not varied. {suggest(key, axes)}")
    for varied in combinations(axes, limit=MOST_ARMS, noun="arms", key="vary"):
        if not any(excluded.items() <= varied.items() for excluded in own.exclude):
            yield varied
