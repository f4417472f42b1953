"""Predictive systems and their distributions. Nothing here needs more than NumPy."""
