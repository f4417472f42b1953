"""Distributions of the difference between two potential outcomes."""
