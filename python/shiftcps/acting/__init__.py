"""Rules for acting on a target without its labels, as plain functions on checked arrays."""
