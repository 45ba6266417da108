"""What a workload gives the kernel runners."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
CaseT = TypeVar("CaseT")
InputsT = TypeVar("InputsT")


class UnsupportedError(Exception):
    """This arm cannot run here. The message says what would make it."""


@dataclass(frozen=True)
class Problem(Generic[InputsT]):
    inputs: InputsT
    flops: int
    expected: NDArray[np.float64]
    output_dtype: DTypeLike
    typical_size: float
    """Of an output element. Errors are measured against it, since one element can be near zero."""
    tolerance: float


@dataclass(frozen=True)
class Weights:
    """A kernel argument that a real model would not find in cache."""

    array: Array


class Output:
    """The kernel argument that receives the result."""


@dataclass(frozen=True)
class Launch:
    """How an OpenCL kernel is called. Building this is the one-time packing, and is not timed."""

    arguments: Sequence[Weights | Output | Array | np.generic | None]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    defines: Mapping[str, int]


@dataclass(frozen=True)
class HostKernel:
    """An implementation that is called from Python."""

    load: Callable[[Array], Callable[[], object]]
    """Given the output array, make a new copy of the weights and return the call to time."""
    weight_bytes: int
    activation_bytes: int
    version: str


@dataclass(frozen=True)
class Workload(Generic[CaseT, InputsT]):
    case_type: type[CaseT]
    """A dataclass that raises ValueError for values beyond its limits."""
    make_problem: Callable[[CaseT, np.random.Generator], Problem[InputsT]]
    layouts: Mapping[str, Callable[[InputsT], Launch]]
    """For `opencl` backends. The first is the default."""
    implementations: Mapping[str, Callable[[InputsT, int], HostKernel]]
    """For `python` backends; also given the thread count."""
