"""Which job runs next. Pure: no clock, no files."""
