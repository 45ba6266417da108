"""The run directory: the manifest, and the append-only record of jobs."""
