"""What a workload gives the kernel runners. docs/your-own-kernel.md is the contract."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:  # every command imports this module, and few need NumPy
    from numpy.typing import ArrayLike, DTypeLike, NDArray


class UnsupportedError(Exception):
    """This arm or case cannot run here. The message says what would make it."""


@dataclass(frozen=True)
class Problem:
    """One case: what every arm is given, and what it must produce."""

    inputs: Mapping[str, Any]
    """Arrays and numbers, which reach kernels and functions by the names of their parameters."""
    expected: "ArrayLike | Mapping[str, ArrayLike]"
    """One output, or several by name. One with an input's name is that input, updated in place."""
    _: KW_ONLY
    flops: int = 0
    warm: Collection[str] = ()
    """The inputs that would be in cache in real use, such as activations. The others are cold."""
    output_dtype: "DTypeLike | Mapping[str, DTypeLike] | None" = None
    """By default that of `expected`, but float32 for float64.

    This and the next two can be given for each output, by name."""
    tolerance: float | Mapping[str, float] | None = None
    """The largest error allowed, as a share of `typical_size`. By default it suits the dtype."""
    typical_size: float | Mapping[str, float] | None = None
    """Of an output element, since any one can be near zero. By default the root mean square,
    or the element's own size if that is larger."""
    variants: "Sequence[tuple[Mapping[str, Any], ArrayLike | Mapping[str, ArrayLike]]]" = ()
    """Pairs of some other inputs and what is then expected, which blocks take in turn. Without
    them the whole problem is made again, and packed again, to change the inputs."""


@dataclass(frozen=True)
class Launch:
    """One call of a kernel. A C function ignores the sizes."""

    global_size: Sequence[int]
    local_size: Sequence[int] | None = None
    _: KW_ONLY
    kernel: str | None = None
    """By default the backend's `kernel`, or the only one in the source."""
    stage: str | None = None
    """Launches that share a stage are also timed apart from the others."""


@dataclass(frozen=True)
class Layout:
    """How an arm wants the inputs. Making it is the one-time packing, and is not timed."""

    inputs: Mapping[str, Any] = field(default_factory=dict)
    """Added to the problem's, and replacing those of the same name."""
    _: KW_ONLY
    launches: Sequence[Launch] = ()
    defines: Mapping[str, bool | int | float | str] = field(default_factory=dict)
    scratch: Mapping[str, "NDArray[Any]"] = field(default_factory=dict)
    """Arrays in which one launch or stage leaves results for the next."""
    bytes_read: int | None = None
    """Of the cold inputs, where that is not the size of their arrays."""
    arithmetic: Literal["float32", "int8"] = "float32"
    """What it multiplies, which decides the ceiling that it is held to."""
