"""The sizes of llama.cpp's own buffers, by its verbose log."""

import re
from collections import Counter

from orchestrator.runners.llama.placement import ON_THE_HOST
from orchestrator.spec.metrics import BUFFER_BYTES

# The `=` leaves out the `compute buffer size is` of a context that is being freed.
_BUFFER = re.compile(r": +(\S+?)(?: +(model|KV|RS|output|compute))? +buffer size = +([\d.]+) MiB")
_NEW_LOAD = re.compile("loaded meta data with")
_END_OF_TEST = re.compile(r"load time =")
_PARTS = {"": "model", "model": "model", "KV": "kv", "RS": "kv"}


def buffer_sizes(log: str) -> dict[str, float]:
    """Figures in bytes, or none. Models that are loaded together, such as a draft, add up."""
    return _figures(_sizes(log))


def buffer_sizes_by_test(log: str) -> list[dict[str, float]]:
    """Of llama-bench's tests in turn, each of which has a context of its own."""
    figures, weights = [], Counter[tuple[str, str]]()
    for part in _END_OF_TEST.split(log)[:-1]:
        sizes = _sizes(part)
        weights = Counter({key: n for key, n in sizes.items() if key[0] == "model"}) or weights
        figures.append(_figures(sizes | weights))
    return figures


def _sizes(log: str) -> Counter[tuple[str, str]]:
    """Bytes, by part and by buffer."""
    total = Counter[tuple[str, str]]()
    for load in _NEW_LOAD.split(log):
        sizes, scratch = Counter[tuple[str, str]](), {}
        for buffer, kind, mebibytes in _BUFFER.findall(load):
            size = round(float(mebibytes) * 2**20)
            if kind in _PARTS:
                sizes[_PARTS[kind], buffer] += size
            else:  # printed again whenever it is reserved again
                scratch[kind, buffer] = size
        for (_, buffer), size in scratch.items():
            sizes["compute", buffer] += size
        weights = [size for (part, _), size in sizes.items() if part == "model"]
        if any(weights) or not weights:  # a dry run of --fit allocates none
            total += sizes
    return total


def _figures(sizes: Counter[tuple[str, str]]) -> dict[str, float]:
    figures = Counter[str]()
    for (part, buffer), size in sizes.items():
        figures.update({BUFFER_BYTES.name: size, f"{part}_{BUFFER_BYTES.name}": size})
        if not ON_THE_HOST.search(buffer):
            figures[f"gpu_{BUFFER_BYTES.name}"] += size
    has_weights = f"model_{BUFFER_BYTES.name}" in figures
    return {name: float(size) for name, size in figures.items()} if has_weights else {}
