"""Keeping the credentials in a URI out of what is stored or printed."""

import re

# Up to the last @ before the query, since people do not always escape their passwords.
USER_INFO = re.compile(r"(?<=://)(?!/)((?:[^?\s]|\?(?!\w+=))*)@")
_IN_QUERY = re.compile(r"(?<=[?&])(?:password|pwd|token|secret)=[^&\s]*&?", re.IGNORECASE)


def without_credentials(text: str) -> str:
    """`text` is a URI, or holds some, as `tracking.uri=https://…` does."""
    return _IN_QUERY.sub("", USER_INFO.sub("", text)).removesuffix("?") if "://" in text else text
