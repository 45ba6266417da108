"""Intervals, verdicts and the stopping rule. Pure: numbers in, numbers out."""
