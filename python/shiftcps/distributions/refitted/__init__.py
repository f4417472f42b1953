"""Distributions of systems that fit their model more than once: cross and full conformal."""
