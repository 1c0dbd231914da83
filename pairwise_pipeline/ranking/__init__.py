"""Designs, fits and diagnostics: arrays in, arrays out."""
