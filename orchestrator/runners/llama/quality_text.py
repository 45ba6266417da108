"""The text on which models' predictions are compared."""

import codecs
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.spec.config import Quality

_MOST_CHARACTERS_A_TOKEN = 16


def read_text(asked: Quality) -> str:
    """As much of it as can be scored, whatever its line endings and byte order mark."""
    path = Path(str(asked.text))
    wanted = _MOST_CHARACTERS_A_TOKEN * asked.context * (asked.chunks + 1)
    try:
        with path.open("rb") as file:
            is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        with path.open(encoding="utf-16" if is_wide else "utf-8-sig") as file:
            text = file.read(wanted)
    except OSError as error:
        raise UsageError(f"quality.text: cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f"quality.text: {path} is not plain text in UTF-8 or UTF-16.")
    if not text.strip():
        raise UsageError(f"quality.text: {path} is empty.")
    return text
