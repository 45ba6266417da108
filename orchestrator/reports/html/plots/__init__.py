"""The sections that matplotlib draws, which a draft of the page does without.

A module here is one, written like those of `sections`: nothing else needs to name it.
"""
