"""Where llama.cpp put a model, by its verbose log. A row lists every device, used or not."""

import re
from dataclasses import dataclass, field

_USING = re.compile(r"using device (\S+) \((.*?)\)(?: \([^()]*\))? - \d+ MiB free")
_OFFLOADED = re.compile(r"offloaded (\d+)/(\d+) layers to GPU")
_WEIGHTS = re.compile(r"load_tensors: +(\S+) (?:model )?buffer size = +([\d.]+)")
_SCRATCH = re.compile(r": +(\S+) compute buffer size = +([\d.]+)")
ON_THE_HOST = re.compile(r"^(?:CPU|AMX|BLAS|ZenDNN|zDNN)|_Host$", re.IGNORECASE)


@dataclass(frozen=True)
class Placement:
    gpus: dict[str, str] = field(default_factory=dict)
    """Descriptions, where the log has them, by names such as `CUDA0`."""
    has_weights_there: bool = False
    computes_there: bool = False
    """Even without weights, a GPU takes the products of large batches."""
    layers: int | None = None
    """How many there are to offload."""


def placement_in(log: str) -> Placement | None:
    """None unless the log is verbose."""
    devices, offloads = dict(_USING.findall(log)), _OFFLOADED.findall(log)
    if not (devices or offloads or _WEIGHTS.search(log)):
        return None
    weights, scratch = (_off_the_host(pattern, log) for pattern in (_WEIGHTS, _SCRATCH))
    # A dry run of --fit-target comes first. The count is printed even with no device to take it.
    offloaded, layers = map(int, offloads[-1]) if offloads else (None, None)
    return Placement(
        gpus=devices or dict.fromkeys([*weights, *scratch], ""),
        has_weights_there=bool(weights or (devices and offloaded != 0)),
        computes_there=bool(scratch),
        layers=layers,
    )


def _off_the_host(buffers: re.Pattern[str], log: str) -> list[str]:
    found = buffers.findall(log)
    return [name for name, size in found if size.strip("0.") and not ON_THE_HOST.search(name)]
