"""Each module here has a `cases()` generator, and is run by `python -m benchmarks NAME`."""
