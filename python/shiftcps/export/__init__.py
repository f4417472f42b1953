"""Copies of wrapped models as plain arrays, for an exported file."""
