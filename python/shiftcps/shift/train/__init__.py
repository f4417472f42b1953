"""Training a likelihood ratio. What comes of it is in `shiftcps.ratios`."""
