"""Running other programs, so that none is left behind."""
