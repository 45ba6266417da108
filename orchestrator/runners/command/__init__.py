"""The `command` runner."""

KINDS = {"command": f"{__name__}.settings:CommandBackend"}
