"""Frozen data with no I/O: histories, runs, verdicts, and what a metric's name means."""
