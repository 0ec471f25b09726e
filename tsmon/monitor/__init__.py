"""Polls the sources, asks the probes and judges the runs: once, or for as long as it is left."""
