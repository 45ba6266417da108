"""Compiling CUDA with NVRTC, which needs no GPU."""

import ctypes
import json
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any

from orchestrator.runners.kernel.source_tree import SourceTree
from orchestrator.runners.kernel.worker.arguments import Parameter
from orchestrator.runners.kernel.worker.build_cache import cached, compile_error, stamps_of
from orchestrator.runners.kernel.worker.c_declarations import DTYPES, definitions_in, parameter_of
from orchestrator.runners.kernel.worker.compiled import kernel_named
from orchestrator.runners.kernel.worker.cuda_driver import NO_EXTRA
from orchestrator.runners.kernel.worker.prepared import ArmError
from orchestrator.workloads.functions import WorkloadError
from orchestrator.workloads.interface import UnsupportedError

_NUMBERS = {name or "int": code for name, code in DTYPES.items() if not name.startswith("_")}
_NUMBERS |= {"signed char": "i1", "__half": "f2"}
_POINTER, _CONST, _BYTES = 32, 64, 128
# NVRTC shows no types, but it does give mangled names, which can hold a number for each parameter.
_OF_NUMBERS = "".join(
    f"template <> struct orc_code<{name}> : orc_is<{number}> {{}};"
    for number, name in enumerate(_NUMBERS, start=1)
)
_TYPE_CODES = f"""
struct __half;
template <int orc_N> struct orc_is {{ enum {{ orc_n = orc_N }}; }};
template <class> struct orc_code : orc_is<0> {{}};
{_OF_NUMBERS}
template <class orc_T> struct orc_code<orc_T *> : orc_is<{_POINTER} | orc_code<orc_T>::orc_n> {{}};
template <class orc_T> struct orc_code<orc_T *__restrict__> : orc_code<orc_T *> {{}};
template <class orc_T> struct orc_code<const orc_T>
    : orc_is<{_CONST} | orc_code<orc_T>::orc_n> {{}};
template <int...> struct orc_codes {{}};
template <class> struct orc_of;
template <class... orc_T> struct orc_of<void (*)(orc_T...)> {{
    typedef orc_codes<int(orc_code<orc_T>::orc_n + {_BYTES} * sizeof(orc_T))...> orc_type;
}};
template <class> __global__ void orc_signature() {{}}
"""
_WHOLE_NUMBERS = "".join(
    f"typedef {sign} {name} {sign[0].strip('s')}int{bits}_t;\n"
    for name, bits in {"char": 8, "short": 16, "int": 32, "long": 64}.items()
    for sign in ("signed", "unsigned")
)
# Kernels that were written for nvcc include these, which NVRTC lacks.
_HEADERS = {
    "cuda_runtime.h": "",
    "math.h": "",
    "stdint.h": _WHOLE_NUMBERS,
    "cstdint": _WHOLE_NUMBERS,
}


@dataclass(frozen=True)
class Kernel:
    symbol: str
    parameters: tuple[Parameter, ...]
    sizes: tuple[int, ...]
    """Of the parameters, in bytes."""


@cache
def compiled(
    tree: SourceTree, defines: tuple[str, ...], wanted: tuple[str | None, ...], architecture: int
) -> tuple[bytes, list[Kernel]]:
    """The module's image, and each of the wanted kernels. None stands for the only one."""
    found = {name: d for name, d in definitions_in(tree.text).items() if "__global__" in d.words}
    bases = [kernel_named(name and name.partition("<")[0], found) for name in wanted]
    names = [name or base for name, base in zip(wanted, bases, strict=True)]
    typed = [f"orc_signature<orc_of<decltype(&{name})>::orc_type>" for name in names]
    image, symbols = image_of(tree, defines, (*names, *typed), architecture)
    return image, [
        _kernel(base, found[base].declarations, symbols[name], symbols[signature])
        for base, name, signature in zip(bases, names, typed, strict=True)
    ]


def image_of(
    tree: SourceTree, defines: Sequence[str], expressions: Sequence[str], architecture: int
) -> tuple[bytes, dict[str, str]]:
    """With the symbol of each expression. Only the copy and CUDA's own headers can be included."""
    nvrtc, versions, headers = _nvrtc()
    options = [*defines, f"-I{headers}", "--no-cache"]  # its own would start the driver
    if not any(flag.startswith(("-arch", "--gpu-architecture")) for flag in tree.flags):
        known = _call(nvrtc.nvrtcGetSupportedArchs)
        nearest = max((each for each in known if each <= architecture), default=architecture)
        options.append(f"-arch={'sm' if nearest == architecture else 'compute'}_{nearest}")

    def build() -> bytes:
        with tree.copied(_TYPE_CODES) as copy:
            try:
                return _compile(Path(copy.source), [*copy.flags, *options], expressions)
            except _RefusedError as error:
                raise compile_error(copy.as_original(str(error))) from None

    stamps = stamps_of(tree.other_inputs())
    stored = cached((tree, options, expressions, versions, stamps, _TYPE_CODES, _HEADERS), build)
    symbols, _, image = stored.partition(b"\n")
    return image, json.loads(symbols)


class _RefusedError(Exception):
    """With the compiler's log."""


@cache
def _nvrtc() -> tuple[Any, list[str], Path]:
    """The extra's own, which suits its headers, whatever other NVRTC the machine has."""
    try:
        packages = [distribution(f"nvidia-cuda-{name}-cu12") for name in ("nvrtc", "runtime")]
    except PackageNotFoundError:
        raise UnsupportedError(NO_EXTRA) from None
    ctypes.CDLL(str(packages[0].locate_file("nvidia/cuda_nvrtc/lib/libnvrtc.so.12")))
    from cuda.bindings import nvrtc

    headers = Path(str(packages[1].locate_file("nvidia/cuda_runtime/include")))
    return nvrtc, [*(each.version for each in packages), str(_call(nvrtc.nvrtcVersion))], headers


def _call(function: Callable[..., Any], *arguments: object) -> Any:
    status, *results = function(*arguments)
    if status:
        raise ArmError("load_error", f"{function.__name__} gave {status.name}")
    return results[0] if len(results) == 1 else results


def _compile(source: Path, options: Sequence[str], expressions: Sequence[str]) -> bytes:
    nvrtc = _nvrtc()[0]
    headers = len(_HEADERS), _encoded([*_HEADERS.values()]), _encoded([*_HEADERS])
    program = _call(nvrtc.nvrtcCreateProgram, source.read_bytes(), bytes(source), *headers)

    def fetch(what: str) -> bytes:
        content = bytearray(_call(getattr(nvrtc, f"nvrtcGet{what}Size"), program))
        if content:
            _call(getattr(nvrtc, f"nvrtcGet{what}"), program, content)
        return bytes(content)

    try:
        for expression in _encoded(expressions):
            _call(nvrtc.nvrtcAddNameExpression, program, expression)
        [status] = nvrtc.nvrtcCompileProgram(program, len(options), _encoded(options))
        log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace")
        if status:
            raise _RefusedError(log or status.name)
        print(log, end="", file=sys.stderr)
        lowered = (_call(nvrtc.nvrtcGetLoweredName, program, e) for e in _encoded(expressions))
        symbols = dict(zip(expressions, map(bytes.decode, lowered), strict=True))
        return json.dumps(symbols).encode() + b"\n" + (fetch("CUBIN") or fetch("PTX"))
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _encoded(texts: Sequence[str]) -> list[bytes]:
    return [text.encode() for text in texts]


def _kernel(name: str, declarations: Sequence[str], symbol: str, signature: str) -> Kernel:
    codes = [int(code) for code in re.findall(r"Li(\d+)E", signature)]
    if len(codes) != len(declarations):
        raise WorkloadError(
            f"the names of the parameters of '{name}' cannot be read. Write them out, with no "
            "macro or #if that adds or drops one"
        )
    dtypes = [None, *_NUMBERS.values()]
    parameters = (
        replace(
            parameter_of(name, declaration, {}),
            dtype=dtypes[code % _POINTER],
            is_pointer=bool(code & _POINTER),
            is_const=bool(code & _CONST),
        )
        for declaration, code in zip(declarations, codes, strict=True)
    )
    return Kernel(symbol, tuple(parameters), tuple(code // _BYTES for code in codes))
