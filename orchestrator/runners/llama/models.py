"""The entries of `models` in a llama-bench sweep."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from orchestrator.errors import UsageError, suggest
from orchestrator.llama_output.names import SYNTHETIC, name_of_model
from orchestrator.spec.config import Name
from orchestrator.spec.origin import Origin
from orchestrator.spec.validation import Integer, Settings, Text, validate

SHARD = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$", re.IGNORECASE)
_MOST_PARAMETERS = 80e9
Width = Annotated[Integer, Field(ge=32, le=2**18, multiple_of=32)]
Count = Annotated[Integer, Field(ge=1, le=512)]


class Synthetic(Settings):
    """A model of the `llama` architecture with random weights."""

    layers: Count
    embedding: Width
    feed_forward: Width
    heads: Count
    kv_heads: Count
    vocabulary: Annotated[Integer, Field(ge=32, le=2**20)]
    tied_embeddings: bool = False
    quantisation: Literal["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "f16"] = "q4_0"
    experts: Count | None = None
    """Of a mixture of experts. `feed_forward` is then the width of each."""
    experts_used: Count | None = None
    tokenizer: bool = True
    """llama-bench does without one; llama-server and llama-perplexity do not."""

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if self.embedding % (2 * self.heads) or self.heads % self.kv_heads:
            raise ValueError("2 × heads must divide embedding, and kv_heads must divide heads.")
        experts, used = self.experts or 0, self.experts_used or 0
        if bool(experts) != bool(used) or used > experts:
            raise ValueError("give both experts and experts_used, which is at most experts.")
        per_layer = self.embedding * (4 * self.embedding + 3 * self.feed_forward * (experts or 1))
        if self.layers * per_layer + 2 * self.vocabulary * self.embedding > _MOST_PARAMETERS:
            raise ValueError("the limit is 80 billion parameters.")
        return self


class Model(Settings):
    path: Text | None = None
    repo: Text | None = None
    file: Text | None = None
    revision: Text | None = None
    synthetic: Synthetic | None = None
    label: Name | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = [self.path, self.repo, self.synthetic]
        if sum(source is not None for source in sources) != 1 or bool(self.repo) != bool(self.file):
            raise ValueError("give either `path`, or `repo` and `file`, or `synthetic`.")
        if (shard := SHARD.search(name := self.path or self.file or "")) and int(shard[1]) != 1:
            raise ValueError(f"give the first shard of a split model: {shard_names(name)[0]}")
        return self

    def display_name(self, key: str) -> str:
        return (self.label or key) + (SYNTHETIC if self.synthetic else "")


def shard_names(name: str) -> list[str]:
    """All the files of a split model, or the one of a whole one."""
    shard = SHARD.search(name)
    numbers = range(1, int(shard[2]) + 1) if shard else ()
    return [SHARD.sub(rf"-{number:05}-of-\2.gguf", name) for number in numbers] or [name]


def size_of(path: str) -> int:
    """In bytes, with all its shards. 0 where this host cannot see it."""
    return sum(shard.stat().st_size for shard in map(Path, shard_names(path)) if shard.is_file())


def resolve_models(entries: dict[str, Any], origin: Origin, wrapped: bool) -> dict[str, Model]:
    """With absolute paths, and with a directory replaced by the models in it.

    Where a backend has a wrapper, a path that this host lacks may exist inside it.
    """
    models: dict[str, Model] = {}
    for name, entry in entries.items():
        where = f"models.{name}"
        model = validate(Model, entry, where)
        found = origin.find(model.path) if model.path else None
        if found is None and model.path and not wrapped:
            folder = origin.find(str(Path(model.path).parent))
            near = [path.name for path in folder.glob("*.gguf")] if folder else []
            hint = suggest(Path(model.path).name, near) if near else ""
            folders = ", ".join(map(str, origin.directories))
            place = "" if Path(model.path).expanduser().is_absolute() else f" in {folders}"
            raise UsageError(
                f"{where}.path: there is no file or directory {model.path}{place}. {hint}".strip()
            )
        if found is not None and found.is_dir():
            for inner in _models_under(found, where):
                key = str(inner.label).replace(".", "_")
                models[f"{name}/{key}" if key in entries or key in models else key] = inner
        else:
            models[name] = model.model_copy(update={"path": str(found)}) if found else model
    _refuse_shared_names(models)
    return models


def as_first_written(entry: dict[str, Any]) -> dict[str, Any]:
    """A stored synthetic model that does not mention a tokenizer had none."""
    if "synthetic" not in entry:
        return entry
    return entry | {"synthetic": {"tokenizer": False} | entry["synthetic"]}


def _models_under(directory: Path, where: str) -> Iterator[Model]:
    files = [
        path
        for path in sorted(directory.rglob("*"))
        if path.suffix.lower() == ".gguf"
        and path.name == shard_names(path.name)[0]
        # Vision projectors and macOS's resource forks are GGUF files by name only.
        and not ("mmproj" in path.name.lower() or path.name.startswith("._"))
    ]
    if not files:
        raise UsageError(f"{where}.path: there is no GGUF model under {directory}.")
    names = [name_of_model(path.name) for path in files]
    for path, name in zip(files, names, strict=True):
        label = name if names.count(name) == 1 else str(path.parent.relative_to(directory) / name)
        yield Model(path=str(path), label=label)


def _refuse_shared_names(models: dict[str, Model]) -> None:
    seen: dict[str, str] = {}
    for key, model in models.items():
        if (other := seen.setdefault(name := model.display_name(key), key)) != key:
            raise UsageError(
                f"models.{key}: models.{other} is called '{name}' too. Change a label."
            )
