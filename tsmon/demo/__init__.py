"""Simulated runs for `tsmon demo`. Tests and benchmarks write theirs with the same writer."""
