"""One spelling for each test, model and backend, so that rows join whatever wrote them."""

import re
from collections.abc import Sequence

SYNTHETIC = " (synthetic)"
POOR_REFERENCE = "poor_reference"
"""The kind of the note that an arm is more precise than what its divergence is from."""
BACKEND_FIELDS = {
    "cuda": "CUDA",
    "vulkan": "Vulkan",
    "kompute": "Kompute",
    "metal": "Metal",
    "sycl": "SYCL",
    "opencl": "OpenCL",
}
"""The booleans that older builds and a fork have in place of `backends`."""
_TEST = re.compile(
    r"(?:pp(?P<prompt>\d{1,9}))?\+?(?:tg(?P<generated>\d{1,9}))?(?:@(?:d|pp)(?P<depth>\d{1,9}))?"
)
_FILE_ENDING = re.compile(r"(?:-\d{5}-of-\d{5})?(?:\.gguf)?$", re.IGNORECASE)
_METAL = re.compile(r"\bMTL0?\b")


def name_of_test(n_prompt: int, n_gen: int, n_depth: int) -> str:
    """`pp512`, `tg128`, `pp512+tg128`, `pp2048 @ d32768`."""
    parts = [f"{kind}{count}" for kind, count in (("pp", n_prompt), ("tg", n_gen)) if count]
    name = "+".join(parts) or "tg0"
    return f"{name} @ d{n_depth}" if n_depth else name


def parse_test(spelling: str) -> tuple[int, int, int] | None:
    """Prompt, generated and depth. Also spelt `pp 512`, `PP-512` and, by a fork, `tg64@pp512`."""
    match = _TEST.fullmatch(re.sub(r"\s|(?<=[pg])-", "", spelling.lower()))
    if match is None or not (match["prompt"] or match["generated"]):
        return None
    return int(match["prompt"] or 0), int(match["generated"] or 0), int(match["depth"] or 0)


def name_of_model(path: str) -> str:
    """A model's file name without directory, shard suffix or `.gguf`, from any system's path."""
    return _FILE_ENDING.sub("", re.split(r"[/\\]", path)[-1], count=1)


def shared_stem(names: Sequence[str]) -> str:
    """`Model-8B-` of `Model-8B-Q4_0` and `Model-8B-Q8_0`."""
    ends = (found.end() for found in re.finditer(r"[-.](?=[A-Za-z])", names[0]) if names[1:])
    stems = (names[0][:end] for end in ends)
    shared = (stem for stem in stems if all(n.startswith(stem) and n != stem for n in names))
    return max(shared, key=len, default="")


def name_of_backend(spelling: str) -> str:
    """`Metal` became `MTL` in 2026, also in lists, whose order is that of loading."""
    backends, colon, rest = _METAL.sub("Metal", spelling).partition(":")
    names = sorted(backends.split(","), key=lambda name: (name in ("BLAS", "RPC"), name))
    return ",".join(names) + colon + rest
