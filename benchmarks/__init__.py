"""Speed and memory targets. Run one at a time on an idle machine: python -m benchmarks.NAME."""
