"""`orchestrator doctor`: devices, llama-bench, the store, and what makes this machine noisy."""

import argparse
import shutil
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import psutil
from rich.table import Table
from rich.text import Text

from orchestrator.errors import ExitStatus
from orchestrator.redaction import Redactor
from orchestrator.reports.terminal import make_console
from orchestrator.runners.kernel.devices import NO_DEVICE
from orchestrator.runners.llama.build import HOW_TO_GET_IT, inspect_build
from orchestrator.runners.llama.wrapped import Wrapped
from orchestrator.runners.processes.spawner import Spawner
from orchestrator.spec.backends.llama import LlamaBackend
from orchestrator.system.advice import advice
from orchestrator.system.conditions import Conditions
from orchestrator.system.state import system_state
from orchestrator.tracking.store import display_uri, sqlite_path, store_uri
from orchestrator.vocabulary import spell

_LONGEST_HELP_S = 20


def main(arguments: list[str]) -> int:
    description = "Show the machine's state, and what to change for quieter numbers."
    argparse.ArgumentParser("orchestrator doctor", description=description).parse_args(arguments)
    conditions = Conditions().read()
    state = Redactor().tree(system_state(Path.cwd()))
    state.setdefault("opencl", NO_DEVICE)
    shown = state | {"now": conditions, "llama-bench": _llama_bench(), "store": _store()}

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for topic, facts in shown.items():
        for name, line in _lines(topic, facts):
            table.add_row(Text(name), Text(line))
    console = make_console()
    console.print(table)
    battery = psutil.sensors_battery()
    tips = advice(
        state, conditions, on_battery=battery is not None and battery.power_plugged is False
    )
    console.print("\nFor quieter numbers:" if tips else "\nNothing here should make timings noisy.")
    for tip in tips:
        console.print(f"- {tip}", style="yellow")
    return ExitStatus.FINISHED


def _lines(topic: str, facts: Any) -> Iterator[tuple[str, str]]:
    if not isinstance(facts, Mapping):
        yield topic, str(facts)
    elif all(isinstance(value, Mapping) for value in facts.values()):
        for index, one in facts.items():
            yield from _lines(f"{topic} {index}", one)
    else:
        yield topic, ", ".join(_fact(key, value) for key, value in facts.items())


def _fact(key: str, value: Any) -> str:
    if key.endswith("_bytes"):
        return f"{key.removesuffix('_bytes')}: {value / 2**30:.1f} GiB"
    return f"{key}: {spell(value) or 'unset'}"


def _llama_bench() -> str:
    path = shutil.which("llama-bench")
    if path is None:
        return f"not on PATH. {HOW_TO_GET_IT}."
    backend = LlamaBackend(runner="llama_bench", binary=path)
    with closing(Spawner()) as spawner:
        build = inspect_build(Wrapped(spawner, backend, Path.cwd()), backend, _LONGEST_HELP_S)
    if build.failure:
        return f"{path}: {build.failure.cause}"
    return f"{path}, build {str(build.facts.get('build_sha256', 'unknown'))[:12]}"


def _store() -> str:
    uri = store_uri(None, Path.cwd())
    database = sqlite_path(uri)
    if database is None:
        return display_uri(uri)
    size = f"{database.stat().st_size / 2**20:.1f} MiB" if database.exists() else "not made yet"
    return f"{uri} ({size})"
