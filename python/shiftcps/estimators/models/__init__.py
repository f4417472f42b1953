"""Wrapped models of each kind, which turn rows into the outputs that a score needs."""
