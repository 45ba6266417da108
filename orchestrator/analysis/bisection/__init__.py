"""Finding the commit at which a metric changed. `search` and what it uses are pure."""
