"""Writes a fitted estimator as one file of plain arrays."""
