"""What a model's file says about where its weights can go."""

from pathlib import Path
from typing import NamedTuple

from orchestrator.errors import UsageError
from orchestrator.runners.llama.models import Model, shard_names


class Weights(NamedTuple):
    layers: int
    has_experts: bool
    size: int
    """In bytes; 0 where it is not known yet."""


def check_gguf(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise UsageError(f"{path} is not a GGUF file.")


def weights_of(model: Model) -> Weights:
    if model.synthetic:
        return Weights(model.synthetic.layers, bool(model.synthetic.experts), 0)
    from gguf import GGUFReader

    try:
        fields = GGUFReader(str(model.path)).fields
        kind = fields["general.architecture"].contents()
        layers, experts = fields[f"{kind}.block_count"], fields.get(f"{kind}.expert_count")
    except (ValueError, IndexError, KeyError, OverflowError) as error:
        raise UsageError(f"{model.path} is not a whole GGUF model: {error}") from None
    size = sum(Path(shard).stat().st_size for shard in shard_names(str(model.path)))
    return Weights(int(layers.contents()), bool(experts and experts.contents()), size)
