"""Where new run directories go. conf/config.yaml gives Hydra the same pattern."""

import secrets
from datetime import datetime
from pathlib import Path

OUTPUTS = Path("outputs")


def unique_suffix() -> str:
    """Tells apart runs that start in the same second."""
    return secrets.token_hex(3)


def new_run_path() -> Path:
    return OUTPUTS / f"{datetime.now():%Y-%m-%d/%H-%M-%S}-{unique_suffix()}"
