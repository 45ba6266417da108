"""The `command` runner."""
