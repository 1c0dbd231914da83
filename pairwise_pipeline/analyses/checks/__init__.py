"""The checks that every set of scores gets."""
