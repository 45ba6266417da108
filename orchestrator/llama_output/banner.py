"""What llama.cpp's programs say about the machine before their first result."""

import re

# A timestamp or a level, as loggers put them in front.
STAMP = r"[ \t]*+(?:(?:\[[^\]\n]{0,60}\]|\d[\d:.TZ+-]*+|[DIWE](?= +\w+:))[ \t]++){0,4}"
BANNER = re.compile(
    rf"^{STAMP}(?:ggml_cuda_init:|ggml_vulkan: (?:Found|No devices found\.?$|0 = )|load_backend:"
    r"|ggml_metal_\w*init:|Device 0: [^,\n]+, (?:compute capability|gfx))",
    re.MULTILINE,
)
_GPU = re.compile(
    rf"^{STAMP}(?:ggml_vulkan: (?P<vulkan>\d+) = (?P<with_driver>[^|\n]+)"
    r"|Device (?P<cuda>\d+): (?P<name>[^,\n]+), (?:compute capability|gfx|VMM)"
    r"|ggml_metal_\w+: GPU name: +(?:MTL\d+ *\(?)?+(?P<metal>[^()\n]+))",
    re.MULTILINE,
)
_DRIVER = re.compile(r" \([^()]*\)$")
_SOFTWARE = re.compile(r"llvmpipe|lavapipe|swiftshader", re.IGNORECASE)


def gpus_named(log: str) -> list[str]:
    """As llama-bench's `gpu_info` spells them."""
    names = {
        (found["vulkan"], found["cuda"]): found["name"]
        or found["metal"]
        or _DRIVER.sub("", found["with_driver"].strip())
        for found in _GPU.finditer(log)
    }
    return [name.strip() for name in names.values()]


def is_software(gpu: str) -> bool:
    """A Vulkan device that is the CPU."""
    return _SOFTWARE.search(gpu) is not None
