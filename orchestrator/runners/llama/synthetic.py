"""Random weights in llama's architecture: the same work as a real model, with no download."""

import hashlib
import math
import shutil
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path
from string import ascii_lowercase

import gguf
import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from orchestrator.errors import UsageError
from orchestrator.runners.llama.models import Synthetic

# Part of the file's name. Raise it whenever the same settings would give other bytes.
_RECIPE = 2
_RANDOM_ROWS = 509
_CONTEXT_LENGTH = 131_072
_ROUTER = "ffn_gate_inp"


def cached_path(model: Synthetic) -> Path:
    digest = hashlib.sha256(f"{_RECIPE}{model.model_dump_json()}".encode()).hexdigest()[:12]
    name = f"synthetic-{model.layers}x{model.embedding}-{model.quantisation}-{digest}.gguf"
    return user_cache_path("orchestrator") / "models" / name


def write_once(model: Synthetic) -> Path:
    path = cached_path(model)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        partial = path.with_suffix(".partial")
        try:
            if not path.exists():
                _write(model, partial)
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return path


def _shapes(model: Synthetic) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, hidden = model.embedding, model.feed_forward
    kv_width = width // model.heads * model.kv_heads
    yield "token_embd", (model.vocabulary, width)
    yield "output_norm", (width,)
    if not model.tied_embeddings:
        yield "output", (model.vocabulary, width)
    layer: dict[str, tuple[int, ...]] = {
        "attn_norm": (width,),
        "attn_q": (width, width),
        "attn_k": (kv_width, width),
        "attn_v": (kv_width, width),
        "attn_output": (width, width),
        "ffn_norm": (width,),
    }
    matrices: dict[str, tuple[int, ...]] = {
        "ffn_gate": (hidden, width),
        "ffn_up": (hidden, width),
        "ffn_down": (width, hidden),
    }
    if model.experts:
        layer[_ROUTER] = (model.experts, width)
        matrices = {f"{name}_exps": (model.experts, *shape) for name, shape in matrices.items()}
    layer |= matrices
    for number in range(model.layers):
        yield from ((f"blk.{number}.{name}", shape) for name, shape in layer.items())


def _write(model: Synthetic, path: Path) -> None:
    kind = gguf.GGMLQuantizationType[model.quantisation.upper()]
    generator = np.random.default_rng(0)
    # Tensors draw their rows from a pool: quantising seven billion weights would take minutes.
    pools = {
        width: gguf.quantize(generator.normal(0, 0.02, (_RANDOM_ROWS, width)).astype("f4"), kind)
        for width in (model.embedding, model.feed_forward)
    }
    writer = _writer_with_metadata(model, path)
    size = 0
    for name, shape in _shapes(model):
        if len(shape) == 1 or name.endswith(_ROUTER):
            writer.add_tensor_info(f"{name}.weight", shape, np.dtype("f4"), 4 * math.prod(shape))
        else:
            row = pools[shape[-1]][0]
            length = math.prod(shape[:-1]) * row.nbytes
            size += length
            writer.add_tensor_info(
                f"{name}.weight", (*shape[:-1], len(row)), row.dtype, length, kind
            )
    if size > shutil.disk_usage(path.parent).free:
        raise UsageError(f"{path.parent} has no room for a model of {size / 2**30:.1f} GiB.")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, shape in _shapes(model):
        if len(shape) == 1:
            writer.write_tensor_data(np.ones(shape, "f4"))
        elif name.endswith(_ROUTER):
            writer.write_tensor_data(generator.normal(0, 0.02, shape).astype("f4"))
        else:
            writer.write_tensor_data(
                pools[shape[-1]][generator.integers(_RANDOM_ROWS, size=shape[:-1])]
            )
    writer.close()


def _writer_with_metadata(model: Synthetic, path: Path) -> gguf.GGUFWriter:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("synthetic")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{model.quantisation.upper()}"])
    writer.add_context_length(_CONTEXT_LENGTH)
    writer.add_block_count(model.layers)
    writer.add_embedding_length(model.embedding)
    writer.add_feed_forward_length(model.feed_forward)
    writer.add_head_count(model.heads)
    writer.add_head_count_kv(model.kv_heads)
    writer.add_rope_dimension_count(model.embedding // model.heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(model.vocabulary)
    if model.experts and model.experts_used:
        writer.add_expert_count(model.experts)
        writer.add_expert_used_count(model.experts_used)
    writer.add_tokenizer_model("llama" if model.tokenizer else "none")
    if model.tokenizer:
        # No token types: marked as bytes, random output is invalid UTF-8, which the server refuses.
        writer.add_token_list(_tokens(model.vocabulary))
    return writer


def _tokens(size: int) -> list[str]:
    """The bytes let it read any text, and a letter after a space is one token, as in real ones."""
    letters = (f"▁{letter}" for letter in ("", *ascii_lowercase))
    bytes_ = (f"<0x{byte:02X}>" for byte in range(256))
    words = (f"▁w{number}" for number in count())
    return list(islice(chain(["<unk>", "<s>", "</s>"], letters, bytes_, words), size))
