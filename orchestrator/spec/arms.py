"""Arms: `backends` × `vary`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from orchestrator.errors import UsageError, suggest
from orchestrator.spec.axes import combinations, refuse_beyond
from orchestrator.spec.backend import REVISION_KEYS, Backend
from orchestrator.spec.config import Axes, Config
from orchestrator.spec.constraints import Constraints, Expression
from orchestrator.spec.kinds import all_kinds, find_kind
from orchestrator.spec.origin import Origin
from orchestrator.spec.revisions import WORKING_TREE, Pinning, Revision
from orchestrator.spec.validation import OneOrMore, Settings, Text, Value, validate
from orchestrator.vocabulary import Params, describe, spell

MOST_ARMS = 1_000
MOST_ARMS_SEARCHED = 10_000
_MOST_TO_CONSTRAIN = 50_000
_PLAIN = re.compile(r"[\w@%+=:,./-]*")
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True)
class Arm:
    backend: str
    varied: Params
    settings: Backend
    shares_label: bool = False
    revision: Revision | None = None
    """With one, `settings` are resolved only once it is built."""
    constraints: Constraints = field(default_factory=Constraints)
    shown: Params = field(default_factory=dict)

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
        values = self.varied | self.shown
        shown = (
            values | {"rev": self.revision.name} if self.revision and "rev" in values else values
        )
        stem = _PLACEHOLDER.sub(lambda m: spell(shown.get(m[1], m[0])), template)
        rest = {key: value for key, value in values.items() if f"{{{key}}}" not in template}
        return _with_values(stem, rest)


def _with_values(stem: str, values: Params) -> str:
    return f"{stem}:{describe(values, ',')}" if values else stem


class OwnVary(Settings):
    vary: Axes
    exclude: OneOrMore[dict[Text, Value]]
    constraints: OneOrMore[Expression]


def spelt_out(config: Config, origin: Origin) -> Config:
    kinds = {name: _backend_type(name, entry, config) for name, entry in config.backends.items()}
    for kind in dict.fromkeys(kinds.values()):
        config = kind.before_arms(config, [name for name in kinds if kinds[name] is kind], origin)
    return config


def expand_arms(config: Config, origin: Origin) -> list[Arm]:
    if not config.backends:
        raise UsageError(
            "backends: the sweep has no arms. Choose a sweep, such as +sweep=gemv, or some "
            "backends, such as 'backends=[opencl_simple,opencl_tuned]'."
        )
    arms: dict[str, Arm] = {}
    pinning = Pinning(config, origin)
    for name, entry in config.backends.items():
        where = f"backends.{name}"
        kind = _backend_type(name, entry, config)
        raw = {key: value for key, value in entry.items() if key not in OwnVary.model_fields}
        for varied, constraints in _allowed_variants(entry, config, where):
            if settings := _without_revision(kind, raw, varied, config, origin, where):
                arm = Arm(name, varied, settings)
            else:
                settings = validate(kind, _at_revision(kind, raw, varied, where), where)
                rev = settings.rev if settings.rev is not None else WORKING_TREE
                revision = pinning.revision(rev, settings.repo, settings.build, where)
                arm = Arm(name, varied, settings, revision=revision)
            shown = settings.shown_values(config, varied)
            arms.setdefault(arm.name, replace(arm, constraints=constraints, shown=shown))
        refuse_beyond(_most_arms(config), len(arms), "arms", "backends × vary")
    if not arms:
        raise UsageError("backends: `exclude` leaves the sweep with no arms.")
    return _told_apart(list(arms.values()))


def _without_revision(
    kind: type[Backend],
    raw: dict[str, Any],
    varied: Params,
    config: Config,
    origin: Origin,
    where: str,
) -> Backend | None:
    """None if it has one. Varied, `rev`, `repo` and `build` may also be a program's own values."""
    if any(raw.get(key) is not None for key in REVISION_KEYS):
        return None
    named = [key for key in REVISION_KEYS if key in varied and not _has_placeholder(raw, key)]
    with suppress(UsageError) if named else nullcontext():
        settings = validate(kind, kind.with_values(raw, varied), where)
        if all(getattr(settings, key) is None for key in REVISION_KEYS):
            settings = settings.resolve(config, origin, where)
            if all(map(settings.reads, named)):
                return settings
    return None


def _at_revision(
    kind: type[Backend], raw: dict[str, Any], varied: Params, where: str
) -> dict[str, Any]:
    """The raw settings, with varied values in `build`. Its kind gets those that it may use."""
    own = {key: varied[key] for key in REVISION_KEYS if key in varied}
    own = {
        key: value for key, value in own.items() if key == "rev" or not _has_placeholder(raw, key)
    }
    build = str(own.get("build", raw.get("build")))
    in_build = [key for key in varied if f"{{{key}}}" in build]
    for key in in_build:
        if not _PLAIN.fullmatch(value := spell(varied[key])):
            raise UsageError(
                f"{where}.build: {{{key}}} is {value!r}, and only letters, digits and @%+=:,./-_ "
                "are safe in a shell's line. Vary `build` itself instead."
            )
        own["build"] = build = build.replace(f"{{{key}}}", value)
    rest = {key: value for key, value in raw.items() if key != "build"}
    taken = {*own, *(key for key in in_build if key not in kind.model_fields)}
    values = {k: v for k, v in varied.items() if k not in taken or _has_placeholder(rest, k)}
    return kind.with_values(raw, values) | own


def _has_placeholder(raw: dict[str, Any], name: str) -> bool:
    return any(f"{{{name}}}" in str(value) for key, value in raw.items() if key != "label")


def ruled_out(config: Config, cases: Sequence[Params]) -> Iterator[str]:
    """The arms that constraints leave out, of all these cases or of some, and why."""
    for name, entry in config.backends.items():
        for varied, constraints in _variants(entry, config, f"backends.{name}"):
            arm = _with_values(name, varied)
            if unmet := constraints.unmet({}):
                yield f"{arm}   needs {unmet}"
                continue
            for case in cases if constraints.expressions else ():
                if unmet := constraints.unmet(case):
                    yield f"{arm} on {describe(case)}   needs {unmet}"


def _most_arms(config: Config) -> int:
    return MOST_ARMS_SEARCHED if config.plan.search else MOST_ARMS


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


def _allowed_variants(
    entry: dict[str, Any], config: Config, where: str
) -> list[tuple[Params, Constraints]]:
    variants = list(_variants(entry, config, where))
    allowed = [(varied, each) for varied, each in variants if each.unmet({}) is None]
    if variants and not allowed:
        raise UsageError(f"{where}.constraints: no combination of its values meets them.")
    refuse_beyond(_most_arms(config), len(allowed), "arms", "vary")
    return allowed


def _variants(
    entry: dict[str, Any], config: Config, where: str
) -> Iterator[tuple[Params, Constraints]]:
    raw = {key: entry.get(key, {} if key == "vary" else []) for key in OwnVary.model_fields}
    own = validate(OwnVary, raw, where)
    axes = config.vary | own.vary
    if fixed := axes.keys() & {"runner", "label"}:
        raise UsageError(f"vary.{fixed.pop()}: this cannot be varied. Add another backend instead.")
    for key in (key for excluded in own.exclude for key in excluded if key not in axes):
        raise UsageError(f"{where}.exclude: '{key}' is not varied. {suggest(key, axes)}")
    limit, noun = _most_arms(config), "arms"
    if own.constraints:
        limit, noun = _MOST_TO_CONSTRAIN, "combinations"
    for varied in combinations(axes, limit=limit, noun=noun, key="vary"):
        if not any(excluded.items() <= varied.items() for excluded in own.exclude):
            yield varied, Constraints.of(own.constraints, entry, varied, where)
