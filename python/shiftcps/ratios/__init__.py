"""Likelihood ratios as they are applied: plain arrays over cells, which need NumPy alone."""
