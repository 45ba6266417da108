"""From a journal to measurements and comparisons."""
