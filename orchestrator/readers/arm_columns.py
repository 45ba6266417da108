"""The titles of tables that have an arm to a column."""

import re

from orchestrator.analysis.result import Note

UNPAIRED = Note(
    kind="unpaired",
    text="A comparison table's arms ran one after the other, so drift may explain any difference. "
    "For a verdict, make both builds backends of one sweep.",
)
_DERIVED = re.compile(
    r"speed-?up|diff(?:erence)?|delta|ratio|change|gain|std ?(?:dev)?|[Δ±%]|.* %", re.IGNORECASE
)


def arm_in(title: str, unit: re.Match[str]) -> str:
    """What a column's title says besides its unit: `t/s (PR)`, `main t/s`."""
    arm = (title[: unit.start()] + title[unit.end() :]).replace("()", "").strip(" ,:")
    return arm[1:-1] if re.fullmatch(r"\([^()]*\)", arm) else arm


def is_derived(arm: str) -> bool:
    """Whether the column was computed from the others."""
    return _DERIVED.fullmatch(arm) is not None
