"""Counts what a job trains on, in its first steps under `tsmon run`. See docs/preflight.md.

Nothing here draws a batch, indexes a dataset, runs the model or uses a random number, so the
training stays the same to the bit. The rules that judge the counts are in `tsmon.health`.
"""
