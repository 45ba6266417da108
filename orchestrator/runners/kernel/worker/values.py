"""Comparing, copying and overwriting what an arm is given: arrays, tensors and containers."""

from collections import deque
from copy import deepcopy
from typing import Any

import numpy as np

from orchestrator.workloads.arrays import Array

_SEQUENCES = (list, bytearray, deque)
_COLLECTIONS = (dict, set)
_IMMUTABLE = (bool, int, float, complex, str, bytes, type(None), np.generic)


def is_tensor(value: object) -> bool:
    """NumPy's arrays, and those of PyTorch, CuPy and the like."""
    return all(hasattr(value, name) for name in ("__dlpack__", "__setitem__", "shape", "dtype"))


def is_container(value: object) -> bool:
    return type(value) in (*_SEQUENCES, *_COLLECTIONS)


def is_immutable(value: object) -> bool:
    return isinstance(value, _IMMUTABLE)


def as_array(value: Any) -> Array:
    """In the host's memory, wherever it was."""
    if hasattr(value, "detach"):  # a PyTorch tensor, which may be in bfloat16
        value = value.detach().cpu().resolve_conj()
        value = value.double() if value.is_floating_point() else value
    elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):  # CuPy's
        value = value.get()
    return np.asarray(value)


def copy_of(value: Any) -> Any:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.copy(order="K")
    try:
        return value.detach().clone() if hasattr(value, "detach") else deepcopy(value)
    except TypeError:  # a container that holds a lock or a file
        return type(value)(value)


def overwrite(held: Any, value: Any) -> bool:
    """In the same memory. False where that cannot be done."""
    if type(held) is not type(value):
        return False
    if is_container(held):
        content = copy_of(value)
        held.clear()
        (held.update if isinstance(held, _COLLECTIONS) else held.extend)(content)
        return True
    if not is_tensor(held) or (held.shape, held.dtype) != (value.shape, value.dtype):
        return False
    try:
        held[...] = copy_of(value) if getattr(held.dtype, "hasobject", False) else value
    except (TypeError, ValueError, RuntimeError):  # it is read-only
        return False
    return True


def are_same(one: Any, other: Any) -> bool:
    """NaN equals NaN here. Objects that cannot be compared count as the same."""
    if type(one) is not type(other):
        return False
    if is_tensor(one):
        return (one.shape, one.dtype) == (other.shape, other.dtype) and _same_elements(one, other)
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(are_same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple | deque):
        return len(one) == len(other) and all(map(are_same, one, other))
    if is_immutable(one) or is_container(one):
        return bool(one == other or (one != one and other != other))
    return True


def _same_elements(one: Any, other: Any) -> bool:
    if not isinstance(one, np.ndarray):
        return bool(((one == other) | ((one != one) & (other != other))).all())
    if one.dtype.hasobject:
        return are_same(one.tolist(), other.tolist())
    word = np.uint8 if one.nbytes % 8 else np.uint64
    own, theirs = (np.ravel(each).view(np.uint8).view(word) for each in (one, other))
    return np.array_equal(own, theirs)
