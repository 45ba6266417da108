"""The toolchain of arms that are C or C++ functions."""

import ctypes
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from orchestrator.runners.kernel.recipes import CRecipe
from orchestrator.runners.kernel.worker.arguments import Parameter, arguments_of
from orchestrator.runners.kernel.worker.c_compiler import Unit, unit_of
from orchestrator.runners.kernel.worker.c_declarations import DTYPES, parameter_of
from orchestrator.runners.kernel.worker.caches import cpu_cache_bytes
from orchestrator.runners.kernel.worker.compiled import (
    CompiledArm,
    LoadedBuffers,
    Step,
    define_options,
    kernel_named,
)
from orchestrator.runners.kernel.worker.inputs import ArmInputs
from orchestrator.runners.kernel.worker.prepared import ArmError, Outputs
from orchestrator.workloads.arrays import Array
from orchestrator.workloads.interface import Launch

_LINE = 64
_FENCE = 0xA5
# A script is a row of slots: the number of a step, its arguments, the next step, and -1 at the end.
# The compiler converts each argument. It cannot see through the pointers, so it merges no calls.
_CALLS = """#pragma GCC system_header
typedef union { void *orc_pointer; long long orc_whole; double orc_real; } orc_slot;
#ifdef __cplusplus
template <class orc_V> struct orc_any {
    orc_V orc_value;
    template <class orc_T> operator orc_T() const { return (orc_T)orc_value; }
};
template <class orc_V> orc_any<orc_V> orc_as(orc_V orc_v) {
    orc_any<orc_V> orc_a = {orc_v};
    return orc_a;
}
#define ORC_TYPE(value) auto
#define ORC_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define orc_as(value) value
#define ORC_TYPE(value) __typeof__(value)
#define ORC_EXPORT __attribute__((visibility("default")))
#endif
ORC_EXPORT void orchestrator_run(const orc_slot *orc_at) {
    for (;;) switch (orc_at->orc_whole) {
%s
    default: return;
    }
}
ORC_EXPORT void orchestrator_evict(const volatile char *orc_bytes, long orc_count) {
    long orc_i;
#ifdef _OPENMP
#pragma omp parallel for
#endif
    for (orc_i = 0; orc_i < orc_count; orc_i += 64) { char orc_byte = orc_bytes[orc_i]; }
}
"""
_END = struct.pack("q", -1)


class _Callee(NamedTuple):
    name: str
    result: str | None = None
    """The C type of the output that it returns, which is then its step's last argument."""


class CArm(CompiledArm):
    device_memory_bytes: int | None = None
    may_load_lazily = False

    def __init__(self, recipe: CRecipe, inputs: ArmInputs, outputs: Outputs) -> None:
        unit = unit_of(recipe.compiler, recipe.tree, define_options(inputs, recipe.tuning))
        steps = []
        for launch in inputs.layout.launches or [Launch(())]:
            name, base = _function_named(launch.kernel or recipe.kernel, unit)
            declared = unit.functions[base].declarations
            parameters = [_widened(parameter_of(base, d, unit.aliases), inputs) for d in declared]
            steps.append(
                Step(_Callee(name), arguments_of(parameters, inputs, outputs), launch.stage)
            )
        if "void" not in unit.functions[base].words:
            steps[-1] = _with_result(steps, outputs)
        super().__init__(steps, inputs, outputs)
        self.cache_bytes = cpu_cache_bytes()
        library = unit.library(_CALLS % "\n".join(map(_case, range(len(steps)), steps)))
        self.run, self.sweep = library.orchestrator_run, library.orchestrator_evict
        self.run.argtypes, self.sweep.argtypes = [ctypes.c_char_p], [ctypes.c_void_p, ctypes.c_long]
        self.run.restype = self.sweep.restype = None

    def load(self, copies: int, outputs: Outputs) -> "LoadedCArm":
        return LoadedCArm(self, copies, outputs)


class _Fenced:
    """An array that starts on a cache line, between bytes that no call may change."""

    def __init__(self, content: Array) -> None:
        memory = np.empty(content.nbytes + 3 * _LINE, np.uint8)
        start = _LINE + -memory.ctypes.data % _LINE
        self.array: Array = np.ndarray(content.shape, content.dtype, memory, start)
        self.address = memory.ctypes.data + start
        self.fences = memory[:start], memory[start + content.nbytes :]
        self.array[...] = content
        for fence in self.fences:
            fence[:] = _FENCE


class LoadedCArm(LoadedBuffers[_Fenced]):
    def __init__(self, arm: CArm, copies: int, outputs: Outputs) -> None:
        self._scratch: Array | None = None
        super().__init__(arm, copies, outputs)

    def launch(self, copy: int, stage: str | None = None) -> None:
        self.timed([copy], stage)

    def timed(self, batch: Sequence[int], stage: str | None) -> float:
        """In one call from Python, which would otherwise outlast a small kernel."""
        script, run = b"".join(self._scripts[copy][stage] for copy in batch) + _END, self._arm.run
        start = time.perf_counter_ns()
        run(script)
        return (time.perf_counter_ns() - start) / 1e9

    def finish(self) -> None:
        """A function returns when it is done."""

    def refuse_unfinished_work(self, call_again: Callable[[], float]) -> None:
        for name, buffer in self._copies[0].items():
            for fence, side in zip(
                buffer.fences, ("before the start", "past the end"), strict=True
            ):
                if (fence != _FENCE).any():
                    raise ArmError("wrong_result", f"it writes {side} of '{name}'")

    def evict(self, size: int) -> None:
        """With the kernel's own threads: those of BLAS would go on spinning beside them."""
        if self._scratch is None:
            self._scratch = np.ones(size, np.uint8)
        self._arm.sweep(self._scratch.ctypes.data, size)

    def _upload(self, array: Array) -> _Fenced:
        return _Fenced(array)

    def _copy_in(self, buffer: _Fenced, array: Array) -> None:
        buffer.array[...] = array

    def _copy_out(self, buffer: _Fenced, array: Array) -> None:
        array[...] = buffer.array

    def _bind(self, arm: CompiledArm) -> None:
        assert isinstance(arm, CArm)
        self._arm = arm
        self._scripts = [
            {stage: b"".join(_slots(arm.steps, buffers, stage)) for stage in (None, *arm.stages)}
            for buffers in self._copies
        ]


def _function_named(name: str | None, unit: Unit) -> tuple[str, str]:
    """As it is called, and without a template's arguments."""
    if name is not None:
        return name, kernel_named(name.partition("<")[0], unit.functions)
    helpers = {"static", "inline", "template", "constexpr", "main"}
    public = [name for name, each in unit.functions.items() if not each.words & helpers]
    only = kernel_named(None, public or unit.functions)
    return only, only


def _widened(parameter: Parameter, inputs: ArmInputs) -> Parameter:
    """A number of a type that only the compiler knows loses nothing on its way."""
    if parameter.dtype or parameter.is_pointer:
        return parameter
    is_whole = isinstance(inputs.values.get(parameter.name), Integral)
    return replace(parameter, dtype="i8" if is_whole else "f8")


def _with_result(steps: Sequence[Step], outputs: Outputs) -> Step:
    """The last step, whose function returns the one output that no pointer takes."""
    last, taken = steps[-1], {a for step in steps for a in step.arguments if isinstance(a, str)}
    left = [name for name in outputs if name not in taken]
    if len(left) != 1 or outputs[left[0]].size != 1:
        return last
    types = [name for name, code in DTYPES.items() if outputs[left[0]].dtype == code]
    result = (types[-1] or "int").replace("_Bool", "char") if types else None
    if result is None:
        return last
    return replace(
        last, kernel=_Callee(last.kernel.name, result), arguments=[*last.arguments, *left]
    )


def _member(argument: Any) -> str:
    if argument is None or isinstance(argument, str):
        return "orc_pointer"
    return "orc_real" if isinstance(argument, np.floating) else "orc_whole"


def _case(number: int, step: Step) -> str:
    slots = [f"orc_at[{at}].{_member(each)}" for at, each in enumerate(step.arguments, start=1)]
    name, result = step.kernel
    keep = f"*({result} *){slots.pop()} = " if result else ""
    return f"""    case {number}: {{
        ORC_TYPE(&{name}) volatile orc_kernel = &{name};
        {keep}orc_kernel({", ".join(f"orc_as({slot})" for slot in slots)});
        orc_at += {len(step.arguments) + 1};
        break;
    }}"""


def _slots(
    steps: Sequence[Step], buffers: dict[str, _Fenced], stage: str | None
) -> Iterator[bytes]:
    for number, step in enumerate(steps):
        if stage is None or stage == step.stage:
            yield struct.pack("q", number)
            for each in step.arguments:
                value = buffers[each].address if isinstance(each, str) else each
                if isinstance(value, np.floating):
                    yield struct.pack("d", value)
                else:
                    yield struct.pack("Q", int(value or 0) % 2**64)
