"""How a job is executed."""
