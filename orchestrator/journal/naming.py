"""Where a new run goes, and what repeats it."""

import re
import secrets
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

OUTPUTS = Path("outputs")
_DIRECTORY_KEYS = ("hydra.run.dir=", "hydra.sweep.dir=")


def unique_suffix() -> str:
    """Tells apart runs that start in the same second."""
    return secrets.token_hex(3)


def new_run_path() -> Path:
    """conf/config.yaml gives Hydra the same pattern."""
    return OUTPUTS / f"{datetime.now():%Y-%m-%d/%H-%M-%S}-{unique_suffix()}"


def repeating_command(arguments: Sequence[str], seed: int) -> list[str]:
    """The command line that repeats a run, in a directory of its own."""
    words = [word for word in arguments if not word.startswith(_DIRECTORY_KEYS)]
    is_seeded = any(re.fullmatch(r"\+*seed=(?!null$)(?:[^\s;&|]|(?<=,) )+", word) for word in words)
    return ["orchestrator", *words, *([] if is_seeded else [f"seed={seed}"])]
