"""Carrying out a sweep: the loop, and what keeps it safe from the machine and from other sweeps."""
