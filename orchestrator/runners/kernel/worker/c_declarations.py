"""The functions that C, C++ or CUDA code defines, and their parameters."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from orchestrator.runners.kernel.sources import code_of
from orchestrator.runners.kernel.worker.arguments import Parameter

# Each spelling without `signed`, and without an `int` that another word implies.
DTYPES = {
    "bool": "?",
    "_Bool": "?",
    "_Float16": "f2",
    "float": "f4",
    "double": "f8",
    **{
        f"{sign}{name}".strip(): np.dtype(code.upper() if sign else code).str[1:]
        for name, code in {
            "char": "b",
            "short": "h",
            "": "i",
            "long": "l",
            "long long": "q",
        }.items()
        for sign in ("", "unsigned ")
    },
}
_QUALIFIERS = {"const", "volatile", "register", "restrict", "__restrict", "__restrict__", "std"}
_NO_FUNCTIONS = re.compile(r"__\w+__|__declspec|alignas|noexcept|throw|decltype|requires|_Pragma")
_OPEN_SCOPE = re.compile(r"\s*(?:(?:inline\s+)?namespace\b\s*([\w:]*)|extern)\s*")
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_DEEPEST_ALIAS = 16


@dataclass(frozen=True)
class Definition:
    words: frozenset[str]
    """Outside its parameters, such as `static` and `void`."""
    declarations: tuple[str, ...]


def definitions_in(source: str) -> dict[str, Definition]:
    """By name, with any namespace. Members of classes are passed over."""
    code = re.sub(r"\[\[.*?\]\]", " ", _DIRECTIVE.sub("", code_of(source)))
    found, start = {}, 0
    scopes: list[str | None] = []  # None for a body
    for mark in re.finditer(r"[{};]", code):
        head, start = code[start : mark.start()], mark.end()
        if mark[0] == "}":
            del scopes[-1:]
        elif mark[0] == "{" and None in scopes:
            scopes.append(None)
        elif mark[0] == "{":
            scope = _OPEN_SCOPE.fullmatch(head)
            if not scope and (function := _function(head)):
                found["::".join([*filter(None, scopes), function[0]])] = function[1]
            scopes.append(scope[1] or "" if scope else None)
    return found


def aliases_in(code: str) -> dict[str, str]:
    # With \b first, a search of immintrin.h takes longer than preprocessing it.
    typedefs = re.findall(r"typedef(?<=\btypedef)\s([\w\s:*]+[\s*])(\w+)\s*;", code)
    usings = re.findall(r"using(?<=\busing)\s+(\w+)\s*=([\w\s:*]+);", code)
    return {name: meaning for meaning, name in typedefs} | dict(usings)


def parameter_of(kernel: str, declaration: str, aliases: Mapping[str, str]) -> Parameter:
    plain = re.sub(r"__attribute__\s*\(\(.*\)\)|=.*|[()]", " ", declaration)
    plain, dimensions = re.subn(r"\[[^\]]*\]", " ", plain)
    name = ["", *re.findall(r"\w+", plain)][-1]
    spelt = " ".join("".join(plain.rpartition(name or " ")[::2]).split())
    meant = spelt = spelt + " *" * (dimensions > 0 and "*" not in spelt)
    for _ in range(_DEEPEST_ALIAS):
        meant = re.sub(r"\w+", lambda word: aliases.get(word[0], word[0]), meant)
    words = set(re.findall(r"\w+", pointee := meant.partition("*")[0]))
    sized = [each for each in re.findall(r"\w+", pointee) if each not in _QUALIFIERS]
    kept = sorted(sized, key=lambda word: word != "unsigned")
    number = " ".join(word for word in kept if word not in ("signed", "int"))
    dtype = DTYPES.get(number) if sized else None
    return Parameter(kernel, name, spelt, dtype, "*" in meant, "const" in words)


def _function(head: str) -> tuple[str, Definition] | None:
    for start, end in reversed([*_outer_brackets(head)]):
        before = re.search(r"(\S?)\s*\b(\w+)\s*$", head[:start])
        if before is None or _NO_FUNCTIONS.fullmatch(before[2]):
            continue
        words = frozenset(re.findall(r"\w+", f"{head[:start]} {head[end:]}"))
        if before[1] in (":", "~", "=", ",") or "operator" in words:
            return None
        declarations = (" ".join(each.split()) for each in _split(head[start + 1 : end]))
        return before[2], Definition(words, tuple(d for d in declarations if d not in ("", "void")))
    return None


def _outer_brackets(text: str) -> Iterator[tuple[int, int]]:
    opened = []
    for mark in re.finditer(r"[()]", text):
        if mark[0] == "(":
            opened.append(mark.start())
        elif opened:
            start = opened.pop()
            if not opened:
                yield start, mark.start()


def _split(parameters: str) -> list[str]:
    parts: list[str] = []
    for piece in parameters.split(","):
        is_open = parts and sum(map(parts[-1].count, "(<[")) > sum(map(parts[-1].count, ")>]"))
        parts.append(f"{parts.pop()},{piece}" if is_open else piece)
    return parts
