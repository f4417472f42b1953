"""Copying, training, calling and reading the user's own models, from whichever library."""
