"""A text of the user's, however their editor saved it."""

import json
from pathlib import Path

from orchestrator.errors import UsageError


def read_text(path: Path, key: str, most_characters: int = -1) -> str:
    """With line feeds alone, and no byte order mark. `key` is the setting that names the file."""
    try:
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
        with path.open(encoding=encoding) as file:
            if "\0" not in (text := file.read(most_characters)):
                return text
    except OSError as error:
        raise UsageError(f"{key}: cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        pass
    raise UsageError(f"{key}: {path} is not plain text in UTF-8 or UTF-16.")
