"""Readings to runs, with no I/O: which belong together, and the one history that they make."""
