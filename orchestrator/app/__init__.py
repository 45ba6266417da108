"""The use cases. They return values and call back; they neither parse arguments nor print."""
