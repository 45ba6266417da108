"""`shapes: {name: {gguf: PATH}}`: the distinct shapes of a model's weight matrices."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.runners.llama.models import shard_names
from orchestrator.spec.origin import Origin
from orchestrator.vocabulary import Params


def expand_gguf_shapes(shapes: Mapping[str, Params], origin: Origin) -> dict[str, Params]:
    expanded = {}
    for name, shape in shapes.items():
        if "gguf" not in shape:
            expanded[name] = shape
            continue
        others = {key: value for key, value in shape.items() if key != "gguf"}
        for n, k in _matrix_shapes(str(shape["gguf"]), origin, f"shapes.{name}.gguf"):
            expanded[f"{name}_{n}x{k}"] = {"n": n, "k": k, **others}
    return expanded


def _matrix_shapes(name: str, origin: Origin, where: str) -> list[tuple[int, int]]:
    path = origin.find(name)
    if path is None or not path.is_file():
        raise UsageError(f"{where}: no file '{name}' in {', '.join(map(str, origin.directories))}.")
    files = [path.with_name(shard) for shard in shard_names(path.name)]
    for missing in (file for file in files if not file.is_file()):
        raise UsageError(
            f"{where}: the shard {missing} is missing. Fetch all of the model's files."
        )
    # The embedding is only looked up. But it has the shape of the output matrix, or is that too.
    shapes = sorted({shape for file in files for shape in _read(file, where)})
    if not shapes:
        raise UsageError(f"{where}: {path} holds no weight matrix.")
    return shapes


def _read(path: Path, where: str) -> Iterator[tuple[int, int]]:
    from gguf import GGUFReader

    try:
        tensors = GGUFReader(path).tensors
    except (ValueError, IndexError, KeyError, OverflowError) as error:
        raise UsageError(f"{where}: {path} is not a whole GGUF file: {error}") from None
    for tensor in tensors:
        sizes = [int(size) for size in tensor.shape]  # ggml lists the row length first
        if tensor.name.endswith(".weight") and len(sizes) > 1 and min(sizes[:2]) > 1:
            yield sizes[1], sizes[0]
