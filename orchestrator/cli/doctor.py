"""`orchestrator doctor`: devices, llama-bench, the store, and what makes this machine noisy."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil
from rich.table import Table
from rich.text import Text

from orchestrator.errors import ExitStatus
from orchestrator.redaction import Redactor
from orchestrator.reports.terminal import make_console
from orchestrator.spec.kinds import find_kind, shipped_kinds
from orchestrator.system.advice import advice
from orchestrator.system.conditions import Conditions
from orchestrator.system.opencl import NO_DEVICE
from orchestrator.system.state import system_state
from orchestrator.tracking.store import display_uri, sqlite_path, store_uri
from orchestrator.vocabulary import spell


def main(arguments: list[str]) -> int:
    description = "Show the machine's state, and what to change for quieter numbers."
    argparse.ArgumentParser("orchestrator doctor", description=description).parse_args(arguments)
    conditions = Conditions().read()
    state = Redactor().tree(system_state(Path.cwd()))
    state.setdefault("opencl", NO_DEVICE)
    kinds = (find_kind(name, "runner") for name in shipped_kinds())
    programs = {topic: line for kind in kinds for topic, line in kind.diagnose().items()}
    shown = state | {"now": conditions, **programs, "store": _store()}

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


def _store() -> str:
    uri = store_uri(None, Path.cwd())
    database = sqlite_path(uri)
    if database is None:
        return display_uri(uri)
    size = f"{database.stat().st_size / 2**20:.1f} MiB" if database.exists() else "not made yet"
    return f"{uri} ({size})"
