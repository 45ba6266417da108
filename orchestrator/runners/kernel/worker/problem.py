"""Making a case's inputs and reference, and passing them to other workers through a file."""

import mmap
import os
import pickle
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orchestrator.errors import suggest
from orchestrator.runners.kernel.messages import Draw, Made
from orchestrator.runners.kernel.worker.verify import Reference
from orchestrator.workloads.functions import WorkloadError, bind, case_type
from orchestrator.workloads.interface import Problem

_ALIGNMENT = 64
_LENGTH_BYTES = 8
_PLAIN = (bool, int, float, complex, str, bytes, type(None))


@dataclass(frozen=True)
class Variant:
    inputs: Mapping[str, Any]
    reference: Reference


@dataclass(frozen=True)
class Drawn:
    variants: list[Variant]
    """They share the inputs in which they do not differ."""
    warm: list[str]
    flops: int


def case_of(draw: Draw) -> object:
    """What a parameter called `case` gets."""
    assert draw.problem is not None
    return case_type(draw.problem.load())(**draw.params)


def make(draw: Draw) -> Drawn:
    if draw.problem is None:
        return Drawn([Variant({}, Reference(None))], [], 0)
    function = draw.problem.load()
    random.seed(draw.seed)  # for a workload that draws from these, and not from `rng`
    np.random.seed(draw.seed % 2**32)
    given = {"threads": draw.threads, "case": case_of(draw), **draw.params}
    problem = bind(function, given | {"rng": np.random.default_rng(draw.seed)})()
    if not isinstance(problem, Problem) or not isinstance(problem.inputs, Mapping):
        raise WorkloadError(
            f"{draw.problem.name}() must return orchestrator.Problem({{name: input}}, expected)"
        )
    warm = [problem.warm] if isinstance(problem.warm, str) else list(problem.warm)
    _refuse_unknown("warm", warm, problem)
    variants = [Variant(dict(each.inputs), Reference(each)) for each in _variants(problem)]
    return Drawn(variants, warm, int(problem.flops))


def make_into(draw: Draw, descriptor: int) -> Made:
    with os.fdopen(descriptor, "wb") as file:
        drawn = make(draw)
        values = (value for variant in drawn.variants for value in variant.inputs.values())
        if not all(map(_is_plain, values)):
            return Made(len(drawn.variants), is_shared=False)
        buffers: list[pickle.PickleBuffer] = []
        structure = pickle.dumps(drawn, protocol=5, buffer_callback=buffers.append)
        for part in (memoryview(structure), *(buffer.raw() for buffer in buffers)):
            file.write(part.nbytes.to_bytes(_LENGTH_BYTES).ljust(_ALIGNMENT))
            file.write(part)
            file.write(bytes(-part.nbytes % _ALIGNMENT))
    return Made(len(drawn.variants), is_shared=True)


def read_from(descriptor: int) -> Drawn:
    """The arrays stay in the file, which all workers map. A write to one is this worker's own."""
    with os.fdopen(descriptor, "rb"):
        rest = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY))
    parts = []
    while rest:
        length = int.from_bytes(rest[:_LENGTH_BYTES])
        parts.append(rest[_ALIGNMENT : _ALIGNMENT + length])
        rest = rest[_ALIGNMENT + length + -length % _ALIGNMENT :]
    drawn: Drawn = pickle.loads(parts[0], buffers=parts[1:])
    return drawn


def _variants(problem: Problem) -> Iterator[Problem]:
    yield problem
    for variant in problem.variants:
        if not (isinstance(variant, tuple) and len(variant) == 2):
            raise WorkloadError("variants: each must be a pair of ({name: input}, expected)")
        _refuse_unknown("variants", list(variant[0]), problem)
        yield replace(problem, inputs={**problem.inputs, **variant[0]}, expected=variant[1])


def _refuse_unknown(key: str, names: list[str], problem: Problem) -> None:
    for name in (name for name in names if name not in problem.inputs):
        raise WorkloadError(f"{key}: '{name}' is no input. {suggest(name, problem.inputs)}")


def _is_plain(value: object) -> bool:
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return not value.dtype.hasobject
    return type(value) in _PLAIN
