"""The runner kind `sqlite`, which times a query on a database in memory."""
