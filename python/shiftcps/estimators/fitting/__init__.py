"""The stages of fitting, as plain functions that return frozen records."""
