"""Commits and working trees of a user's repository, and the cache of their builds."""
