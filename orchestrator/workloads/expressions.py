"""The expressions of work sizes and constraints. They can compute, and do nothing else."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

_LONGEST = 1000
_WORDS = {"true": True, "false": False}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"ceil": math.ceil, "min": min, "max": max}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda value, among: value in among,
    ast.NotIn: lambda value, among: value not in among,
}
_OPERANDS = (ast.Name, ast.Load, ast.Constant, ast.List, ast.Tuple, ast.Call, ast.IfExp)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.And, ast.Or, ast.Not)
_ALLOWED = {*_OPERANDS, *_OPERATIONS, *_ARITHMETIC, *_COMPARISONS}


@cache
def names_in(expression: str) -> frozenset[str]:
    """Raises ValueError for anything but arithmetic and comparisons."""
    names = (node.id for node in ast.walk(_parse(expression)) if isinstance(node, ast.Name))
    return frozenset(names).difference(_FUNCTIONS, _WORDS)


def value_of(expression: str, values: Mapping[str, Any]) -> Any:
    """`values` has all of its names. Raises ValueError if it cannot be computed from them."""
    try:
        return _value(_parse(expression), values)
    except RecursionError:
        raise ValueError("an expression is nested too deeply") from None
    except (ArithmeticError, TypeError, ValueError, KeyError) as error:
        given = ", ".join(f"{name}={values[name]}" for name in sorted(names_in(expression)))
        raise ValueError(f"'{expression}' cannot be computed from {given}: {error}") from None


@cache
def _parse(expression: str) -> ast.expr:
    if len(expression) > _LONGEST:
        raise ValueError(f"an expression can have up to {_LONGEST} characters.")
    try:
        tree = ast.parse(expression.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        tree = None
    if tree is None or not all(map(_is_allowed, ast.walk(tree))):
        raise ValueError(
            f"'{expression}' should be arithmetic, such as ceil(n / 4) * 64, or a comparison, such "
            "as TILE % GROUP == 0. It can have + - * / // %, ceil, min, max, == != < <= > >=, in, "
            "and, or, not. Several are a list."
        )
    return tree


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS
    return type(node) in _ALLOWED


def _value(node: ast.expr, values: Mapping[str, Any]) -> Any:
    def of(part: ast.expr) -> Any:
        return _value(part, values)

    match node:
        case ast.Name(name):
            return _WORDS[name] if name in _WORDS else values[name]
        case ast.List(items) | ast.Tuple(items):
            return [*map(of, items)]
        case ast.Call(ast.Name(name), arguments):
            return _FUNCTIONS[name](*map(of, arguments))
        case ast.IfExp(condition, then, otherwise):
            return of(then if of(condition) else otherwise)
        case ast.BoolOp(kind, parts):
            return (all if isinstance(kind, ast.And) else any)(map(of, parts))
        case ast.UnaryOp(kind, part):
            return not of(part) if isinstance(kind, ast.Not) else _computed(kind, of(part))
        case ast.BinOp(left, kind, right):
            return _computed(kind, of(left), of(right))
        case ast.Compare(first, kinds, others):
            steps = zip(kinds, [first, *others], others, strict=False)
            return all(_COMPARISONS[type(kind)](of(a), of(b)) for kind, a, b in steps)
    return ast.literal_eval(node)


def _computed(kind: ast.AST, *operands: Any) -> Any:
    for operand in (each for each in operands if isinstance(each, str | bytes | list)):
        raise TypeError(f"{operand!r} is no number")  # or `*` could fill the memory
    return _ARITHMETIC[type(kind)](*operands)
