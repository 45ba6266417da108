"""One build's ggml libraries, through ctypes. Run on a build's files, it describes them as JSON."""

import ctypes
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from itertools import count, takewhile
from pathlib import Path
from typing import Any

_WARNING, _ERROR = 3, 4
_P = c_void_p
_Log = ctypes.CFUNCTYPE(None, c_int, c_char_p, _P)


class ContextParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", _P), ("no_alloc", c_bool))


class _Feature(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("value", c_char_p))


# Without their prefix `ggml_`: the result, then the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "commit": (c_char_p,),
    "log_set": (None, _Log, _P),
    "init": (_P, ContextParams),
    "free": (None, _P),
    "tensor_overhead": (c_size_t,),
    "graph_overhead_custom": (c_size_t, c_size_t, c_bool),
    "new_tensor_3d": (_P, _P, c_int, c_int64, c_int64, c_int64),
    "get_data": (_P, _P),
    "mul_mat": (_P, _P, _P, _P),
    "flash_attn_ext": (_P, _P, _P, _P, _P, _P, c_float, c_float, c_float),
    "soft_max_ext": (_P, _P, _P, _P, c_float, c_float),
    "new_graph_custom": (_P, _P, c_size_t, c_bool),
    "build_forward_expand": (None, _P, _P),
    "graph_add_node": (None, _P, _P),
    "graph_clear": (None, _P),
    "threadpool_params_init": (None, _P, c_int),
    "threadpool_new": (_P, _P),
    "backend_cpu_reg": (_P,),
    "backend_cpu_init": (_P,),
    "backend_cpu_buffer_type": (_P,),
    "backend_cpu_set_n_threads": (None, _P, c_int),
    "backend_cpu_set_threadpool": (None, _P, _P),
    "backend_free": (None, _P),
    "backend_reg_dev_get": (_P, _P, c_size_t),
    "backend_reg_get_proc_address": (_P, _P, c_char_p),
    "backend_dev_supports_op": (c_bool, _P, _P),
    "backend_buft_get_alloc_size": (c_size_t, _P, _P),
    "backend_alloc_ctx_tensors_from_buft": (_P, _P, _P),
    "backend_buffer_free": (None, _P),
    "backend_buft_alloc_buffer": (_P, _P, c_size_t),
    "backend_buffer_get_base": (_P, _P),
    "backend_tensor_alloc": (None, _P, _P, _P),
    "backend_tensor_set": (None, _P, _P, c_size_t, c_size_t),
    "backend_graph_compute": (c_int, _P, _P),
}


def _log_trouble(level: int, text: bytes, _: object) -> None:
    """It would otherwise write a line for every tensor that it repacks."""
    if level in (_WARNING, _ERROR):
        sys.stderr.write(text.decode(errors="replace"))


class Library:
    """Its attributes are ggml's functions, without their prefix."""

    def __init__(self, base: str, variants: Sequence[str]) -> None:
        os.environ["GGML_NO_BACKTRACE"] = "1"  # a failed assertion would start a debugger
        # First, so that the CPU's library gets this one, whatever else is on the search path.
        self._base = ctypes.CDLL(base, ctypes.RTLD_GLOBAL)
        self.variant = variants[0] if len(variants) == 1 else max(variants, key=_score)
        self._cpu = ctypes.CDLL(self.variant)
        self._log = _Log(_log_trouble)
        self.log_set(self._log, None)
        self._registry = self.backend_cpu_reg()
        self.device = self.backend_reg_dev_get(self._registry, 0)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function: Any = getattr(self._base, f"ggml_{name}", None) or self._cpu[f"ggml_{name}"]
        function.restype, *function.argtypes = _SIGNATURES[name]
        setattr(self, name, function)
        return function  # type: ignore[no-any-return]

    def repacking_buffer_types(self) -> list[int]:
        """In llama.cpp's order of preference."""
        types = self._array("ggml_backend_dev_get_extra_bufts", self.device, _P)
        return list(takewhile(bool, types))

    def describe(self) -> dict[str, str]:
        listed = self._array("ggml_backend_get_features", self._registry, _Feature)
        features = (each.name.decode() for each in takewhile(lambda each: each.name, listed))
        facts = {"cpu_library": Path(self.variant).name, "cpu_features": " ".join(features)}
        for name in ("version", "commit"):
            if hasattr(self._base, f"ggml_{name}"):  # since the middle of 2025
                facts[f"ggml_{name}"] = getattr(self, name)().decode()
        return facts

    def _array(self, function: str, argument: int, element: Any) -> Iterator[Any]:
        """Endless: the caller knows what ends it."""
        address = self.backend_reg_get_proc_address(self._registry, function.encode())
        array = ctypes.CFUNCTYPE(ctypes.POINTER(element), _P)(address)(argument)
        return (array[index] for index in count())


def _score(variant: str) -> int:
    """How well it suits this CPU, which is how ggml chooses. 0 if it cannot run here."""
    try:
        return int(ctypes.CDLL(variant).ggml_backend_score())
    except (OSError, AttributeError):
        return 0


if __name__ == "__main__":
    print(json.dumps(Library(sys.argv[1], sys.argv[2:]).describe()))
