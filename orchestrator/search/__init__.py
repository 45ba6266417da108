"""Which of many settings to try next. Pure: no clock, no files, and no runner kind."""
