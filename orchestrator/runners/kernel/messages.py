"""What the orchestrator asks of a worker. Any request may be answered with a failed Outcome."""

from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.runners.kernel.recipes import Recipe
from orchestrator.schedule.sampling import Sampling
from orchestrator.system.opencl import Device
from orchestrator.vocabulary import Params
from orchestrator.workloads.functions import Function

REMEMBERS = (
    "it is many times quicker on inputs that it has seen than on new ones, so it keeps its "
    "answers, and timing it would time the look-up. Turn its cache off"
)


@dataclass(frozen=True)
class Draw:
    """One call of a workload's function: a case's inputs and their reference."""

    problem: Function | None
    """None for functions that are timed without a workload."""
    params: Params
    threads: int
    seed: int


class InputSet(NamedTuple):
    seed: int
    """That of its draw."""
    variant: int


@dataclass(frozen=True)
class Make:
    """Write the draw into the file that is sent next. Answered with Made."""

    draw: Draw


@dataclass(frozen=True)
class Made:
    variants: int
    is_shared: bool
    """False if the inputs hold objects that no file can, so that each worker makes its own."""


@dataclass(frozen=True)
class Receive:
    """Hold this draw beside those of the `kept` seeds. If it is shared, its file is sent next."""

    draw: Draw
    is_shared: bool
    kept: tuple[int, ...]


@dataclass(frozen=True)
class Method:
    """How every arm of the sweep is timed."""

    sampling: Sampling
    cold: bool
    launches: int | None
    """Per sample. None to derive it from the FLOPs."""
    uses_gpu: bool
    metrics: tuple[str, ...]
    on_device_clock: bool
    """Only if every arm has one: the clocks of two arms must count the same things."""


@dataclass(frozen=True)
class Audit:
    """Before an arm is first timed on a case. Answered with Audited."""

    recipe: Recipe
    method: Method
    first: InputSet
    second: InputSet


@dataclass(frozen=True)
class Audited:
    sample_s: float
    changed_inputs: tuple[str, ...]
    may_remember: bool
    """Inputs that it had never seen took far longer than the same ones again."""
    doubt: str | None
    """Why it may keep its answers, though that could not be shown."""
    host_bytes: int
    """What a loading needs."""
    device_share: float
    """And the share that it needs of a GPU's memory."""
    arithmetic: str


@dataclass(frozen=True)
class Choose:
    """While no other worker runs. Answered with the index of the fastest."""

    ways: tuple[Recipe, ...]
    favourite: int | None
    """The way of another arm, from which a close race must not set this one apart."""
    method: Method
    inputs: InputSet


@dataclass(frozen=True)
class Load:
    """Make the arm resident, in new buffers. Answered with the seconds that packing took."""

    name: str
    recipe: Recipe
    method: Method
    inputs: InputSet
    others: InputSet | None
    """To check it on now and then, after a visit."""
    changed_inputs: tuple[str, ...]


@dataclass(frozen=True)
class Visit:
    """Answered with an Outcome."""

    name: str


@dataclass(frozen=True)
class Unload:
    names: tuple[str, ...]
    pages_kept_s: float
    """Their memory goes back to the system, unless some did within this time."""


@dataclass(frozen=True)
class Forget:
    """Free all that belongs to a case."""


@dataclass(frozen=True)
class MeasureCeilings:
    """Answered with them, by name."""

    device: Device
    source: str
    afresh: bool
    """In a new buffer, and choosing again how best to read it. That takes ten times as long."""


Request = Make | Receive | Audit | Choose | Load | Visit | Unload | Forget | MeasureCeilings
