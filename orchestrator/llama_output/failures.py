"""Telling from its log how a run of llama-bench, or of a program like it, failed."""

import re
import signal
from dataclasses import dataclass

from orchestrator.llama_output.banner import gpus_named, is_software
from orchestrator.vocabulary import Status

_LONGEST_CAUSE = 240
_SHELL_SIGNAL_OFFSET = 128
_SIGKILL = 9  # Windows has no signal.SIGKILL, and may still read a log from Linux
_NO_REASON = (
    "failed to create context, and no failed allocation is logged: a setting may be invalid, or "
    "memory short (llama-bench --verbose tells which)"
)

# All of these are matched against lower case.
_LOAD = re.compile(r"(?:failed|unable) to load model")
_HANG = re.compile(r"gpu hang|hw exception|devicelost")
_ALLOCATION = re.compile(
    r"device memory allocation .{0,80}failed|out of memory|outof(?:device|host)?memory"
    r"|failed to allocate (?!pinned|[\d.]+ mib of pinned)|bad_alloc|insufficient memory"
)
_NO_CONTEXT = re.compile(r"failed to create (?:the llama_)?context")
_CRASH = re.compile(
    r"memory access fault|hsa_status_error|ggml_assert|rpc server crashed|(?:rocm|cuda|hip) error"
    r"|failed to start container|unable to find user|terminate called|segmentation fault"
    r"|illegal instruction|core dumped|llama_decode\(\) failed"
)
_COMPLAINT = re.compile(r"error:|failed to connect|command not found")
_WRAPPER = re.compile(r"failed \(exit (-?\d{1,9})\)")
_NO_GPU = re.compile(r"failed to initialize (?:rocm|cuda)|ggml_vulkan: no devices found")
_CPU_AS_GPU = re.compile(r"ggml_vulkan: warning: device type is cpu")
_GPUS_FOUND = re.compile(r"found ([1-9]\d{0,3}) \w+ devices")
_TRAILER = re.compile(r"^[> ]*build: \w+ \(\d+\)", re.MULTILINE)
_FATAL = (_LOAD, _HANG, _NO_CONTEXT, _CRASH, _WRAPPER)
FATAL_SIGN = re.compile("|".join(sign.pattern for sign in _FATAL))
FAILURE_SIGN = re.compile("|".join(sign.pattern for sign in (*_FATAL, _ALLOCATION, _NO_GPU)))
ANY_SIGN = re.compile(
    "|".join(
        sign.pattern
        for sign in (*_FATAL, _ALLOCATION, _COMPLAINT, _NO_GPU, _CPU_AS_GPU, _GPUS_FOUND)
    )
)


@dataclass(frozen=True)
class Failure:
    status: Status
    cause: str
    """One line."""


def classify(log: str, *, has_rows: bool, exit_code: int | None = None) -> Failure | None:
    """None for a run that printed rows and shows no sign of failure.

    `exit_code` is None where it is unknown, and negative for a signal.
    """
    text = _Log(log)
    finished = has_rows and (exit_code == 0 or _TRAILER.search(text.folded) is not None)
    return (
        _stated_failure(text, has_rows, finished)
        or _bad_exit(text, exit_code)
        or (cpu_fallback(log) if has_rows else _silence(text))
    )


def cpu_fallback(log: str) -> Failure | None:
    """The rows of such a run still name the GPU's backend."""
    text = _Log(log)
    named = gpus_named(log)
    software = [name for name in named if is_software(name)]
    warning = text.line_with(_CPU_AS_GPU)
    counts = {found[0]: int(found[1]) for found in _GPUS_FOUND.finditer(text.folded)}
    if max(len(named), sum(counts.values())) > max(len(software), warning is not None):
        return None
    reason = f"its only device is {software[0]}" if software else warning or text.line_with(_NO_GPU)
    return Failure("cpu_fallback", f"it ran on the CPU: {reason}") if reason else None


class _Log:
    def __init__(self, text: str) -> None:
        self._text = text
        self.folded = text.lower()

    def line_with(self, sign: re.Pattern[str]) -> str | None:
        match = sign.search(self.folded)
        if match is None:
            return None
        number = self.folded.count("\n", 0, match.start())
        return " ".join(self._text.split("\n")[number].split())[:_LONGEST_CAUSE]


def _stated_failure(log: _Log, has_rows: bool, finished: bool) -> Failure | None:
    if line := log.line_with(_LOAD):
        return Failure("load_error", log.line_with(_ALLOCATION) or line)
    if line := log.line_with(_HANG):
        return Failure("hang", line)
    # Backends try again in other memory, so a run can outlive a failed allocation.
    if not finished and (line := log.line_with(_ALLOCATION)):
        while_loading = not has_rows and "device memory allocation" in log.folded
        return Failure("load_error" if while_loading else "out_of_memory", line)
    if line := log.line_with(_CRASH):
        return Failure("runtime_error", line)
    if not finished and log.line_with(_NO_CONTEXT):
        return Failure("runtime_error", _NO_REASON)
    return None


def _bad_exit(log: _Log, exit_code: int | None) -> Failure | None:
    if not exit_code:
        wrapper = _WRAPPER.search(log.folded)
        if wrapper is None:
            return None
        exit_code = int(wrapper[1])
    if exit_code in (-_SIGKILL, _SHELL_SIGNAL_OFFSET + _SIGKILL):
        return Failure("out_of_memory", "killed (exit 137), as Linux does when memory runs out")
    return Failure("runtime_error", log.line_with(_COMPLAINT) or _describe_exit(exit_code))


def _describe_exit(code: int) -> str:
    if code == 0:
        return "its wrapper reports a failure, and lost the exit status"
    number = -code if code < 0 else code - _SHELL_SIGNAL_OFFSET
    name = next((known.name for known in signal.Signals if known == number), None)
    if code < 0:
        return f"killed by {name or f'signal {number}'}"
    return f"exit {code} ({name})" if name else f"exit {code}"


def _silence(log: _Log) -> Failure:
    if line := log.line_with(_COMPLAINT):
        return Failure("runtime_error", line)
    return Failure("incomplete", "the output ends before the first result")
