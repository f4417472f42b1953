"""Answering from an exported file, with NumPy alone."""
