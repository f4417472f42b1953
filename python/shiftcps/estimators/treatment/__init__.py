"""Potential outcomes and individual treatment effects."""
