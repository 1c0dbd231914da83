"""Several studies of the same samples, side by side."""
