"""The rules of `shiftcps.acting`, applied to a fitted record."""
