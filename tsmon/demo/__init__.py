"""Simulated runs for `tsmon demo`. The tests and benchmarks write their runs with the same writer."""
