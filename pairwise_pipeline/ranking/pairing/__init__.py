"""Which pairs to ask."""
