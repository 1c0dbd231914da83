"""Simulated judges, studies and files, which the tests and the benchmarks share."""
