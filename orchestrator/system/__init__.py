"""What is known about the machine. A source that is missing drops a field, and no more."""
