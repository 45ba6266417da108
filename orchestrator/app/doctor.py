"""The state of this machine: devices, llama-bench, the store, and what makes it noisy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from orchestrator.redaction import Redactor
from orchestrator.spec.kinds import find_kind, shipped_kinds
from orchestrator.system.advice import advice
from orchestrator.system.conditions import Conditions
from orchestrator.system.opencl import NO_DEVICE
from orchestrator.system.state import system_state
from orchestrator.tracking.store import display_uri, sqlite_path, store_uri


@dataclass(frozen=True)
class Diagnosis:
    facts: dict[str, Any]
    tips: list[str]


def diagnose() -> Diagnosis:
    conditions = Conditions().read()
    state = Redactor().tree(system_state(Path.cwd()))
    state.setdefault("opencl", NO_DEVICE)
    kinds = (find_kind(name, "runner") for name in shipped_kinds())
    programs = {topic: line for kind in kinds for topic, line in kind.diagnose().items()}
    facts = state | {"now": conditions, **programs, "store": _store()}
    battery = psutil.sensors_battery()
    tips = advice(
        state, conditions, on_battery=battery is not None and battery.power_plugged is False
    )
    return Diagnosis(facts, tips)


def _store() -> str:
    uri = store_uri(None, Path.cwd())
    database = sqlite_path(uri)
    if database is None:
        return display_uri(uri)
    size = f"{database.stat().st_size / 2**20:.1f} MiB" if database.exists() else "not made yet"
    return f"{uri} ({size})"
