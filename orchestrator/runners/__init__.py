"""The runner kinds, a folder each, and what they share."""
