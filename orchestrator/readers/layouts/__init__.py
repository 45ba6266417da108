"""Rows of named columns, found in JSON, Markdown, CSV, SQL or SQLite among whatever else."""
