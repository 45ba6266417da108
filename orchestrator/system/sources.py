"""Reading the files and programs that describe a machine, any of which may be missing."""

import getpass
import os
import subprocess
from pathlib import Path

_LONGEST_PROBE_S = 10


def text_of(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace").strip() or None
    except OSError:
        return None


def number_in(path: Path) -> int | None:
    text = text_of(path) or ""
    return int(text) if text.removeprefix("-").isdecimal() else None


def output_of(*argv: str | Path, timeout_s: float = _LONGEST_PROBE_S) -> str | None:
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout_s,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"
