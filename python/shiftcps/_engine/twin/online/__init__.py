"""Streams in plain Python: the twin of ``src/online``, which explains them."""
