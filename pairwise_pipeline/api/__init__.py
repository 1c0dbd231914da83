"""Studies from Python: `Study`, `run` and `compare`."""
