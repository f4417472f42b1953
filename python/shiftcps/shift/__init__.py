"""Likelihood ratios learnt from unlabelled rows, and a report on whether to trust them."""
