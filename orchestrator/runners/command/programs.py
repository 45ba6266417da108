"""The files that a command runs, as far as its words tell."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from orchestrator.runners.command.placeholders import SHELLS, is_script
from orchestrator.runners.processes.spawner import Capture, Program, Spawner, find_program

_SCRIPTS = (".py", ".sh", ".js", ".pl", ".rb", ".jl", ".lua", ".jar")
_INTERPRETER = re.compile(
    rf"(?:python|pypy|node|perl|ruby|julia|lua|java|php|Rscript|{'|'.join(SHELLS)})[\d.]*"
)
_LAUNCHERS = ("env", "taskset", "numactl", "nice", "chrt", "timeout", "exec", "time", "stdbuf")
_SYSTEM = ("/lib", "/usr/lib", "/bin/", "/usr/bin/")
_LONGEST_LDD_S = 20


def named_files(words: Sequence[str], env: Mapping[str, str], cwd: Path) -> Iterator[Path]:
    """Any word counts, since the real program may stand behind `taskset` or `env`."""
    for before, word in pairwise(["", *words]):
        if word.endswith(_SCRIPTS) and os.access(cwd / word, os.R_OK):
            yield cwd / word
        elif before != "-o" and (path := find_program(word, env, cwd)):
            yield Path(path)


def files_of(argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> dict[Path, bool]:
    """Those that it names, each with whether it is surely run. The others may be its outputs."""
    files: dict[Path, bool] = {}
    for words in _commands(argv):
        if len(words) == 2 and words[0] == "cd":
            cwd /= words[1]
        files = dict.fromkeys(named_files(words, env, cwd), False) | files
        files |= dict.fromkeys(_run_by(words, env, cwd), True)
    return {path: is_run for path, is_run in files.items() if os.path.isfile(path)}  # noqa: PTH113


def is_compound(argv: Sequence[str]) -> bool:
    """Such as `make && ./program`, where one command may write what the next runs."""
    return sum(map(bool, _commands(argv))) > 2


def is_the_systems(path: Path) -> bool:
    return str(path).startswith(_SYSTEM)


def own_libraries(path: Path, env: Mapping[str, str], cwd: Path, spawner: Spawner) -> list[Path]:
    """A rebuild often changes only these. Without `ldd`, none are known."""
    with suppress(OSError), path.open("rb") as file:
        if file.read(4) == b"\x7fELF" and not is_the_systems(path):
            ldd = Program(["ldd", str(path)], env, cwd, _LONGEST_LDD_S, Capture())
            found = re.findall(r"^\s*(?:\S+ => )?(.*/.*) \(0x", spawner.execute(ldd).stdout, re.M)
            return [cwd / library for library in found if not library.startswith(_SYSTEM)]
    return []


def _commands(argv: Sequence[str]) -> Iterator[list[str]]:
    """Itself, and those in its `sh -c`."""
    yield list(argv)
    for script in (word for index, word in enumerate(argv) if is_script(argv[:index])):
        for line in re.split(r"[;&|()\n]", script):
            with suppress(ValueError):  # the cut went through quotes
                yield shlex.split(line, comments=True)


def _run_by(words: Sequence[str], env: Mapping[str, str], cwd: Path) -> Iterator[Path]:
    for index, word in enumerate(words):
        if not (program := find_program(word, env, cwd)):
            if index == 0 and "=" not in word and word not in _LAUNCHERS:
                return
            continue
        yield Path(program)
        if _INTERPRETER.fullmatch(Path(word).name):
            operands = (each for each in words[index + 1 :] if not each.startswith("-"))
            yield cwd / next(operands, "")
        if Path(word).name not in _LAUNCHERS:
            return
