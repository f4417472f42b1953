"""Streams: learn each label, follow drift, and raise an alarm. It needs NumPy alone."""
