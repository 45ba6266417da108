"""`global_size` and `local_size`: arithmetic on a case's keys, its inputs and the defines."""

import ast
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from orchestrator.errors import suggest
from orchestrator.workloads.functions import WorkloadError

_FUNCTIONS = {"ceil": math.ceil, "min": min, "max": max}
_ARITHMETIC = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Call, ast.Name, ast.Constant)
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.USub, ast.Load)


def names_in(expression: str) -> set[str]:
    """Raises ValueError for anything but arithmetic."""
    try:
        nodes = list(ast.walk(ast.parse(expression.strip(), mode="eval")))
    except SyntaxError:
        nodes = []
    if not nodes or not all(isinstance(node, (*_ARITHMETIC, *_OPERATORS)) for node in nodes):
        raise ValueError(
            f"'{expression}' should be arithmetic, such as ceil(n / 4) * 64, with + - * / // %, "
            "ceil, min and max. Several dimensions are a list."
        )
    return {node.id for node in nodes if isinstance(node, ast.Name)} - _FUNCTIONS.keys()


def evaluate(expressions: Sequence[str], values: Mapping[str, Any], key: str) -> tuple[int, ...]:
    numbers = {name: value for name, value in values.items() if isinstance(value, Real)}
    sizes = []
    for expression in expressions:
        for name in names_in(expression) - numbers.keys():
            raise WorkloadError(f"{key}: '{name}' is not a known number. {suggest(name, numbers)}")
        size = eval(expression.strip(), {"__builtins__": _FUNCTIONS}, numbers)
        if size < 1 or size % 1:
            raise WorkloadError(
                f"{key}: '{expression}' is {size:g}, and must be a whole number from 1. "
                "ceil() rounds up"
            )
        sizes.append(int(size))
    return tuple(sizes)
