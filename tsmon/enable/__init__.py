"""Puts a copy of the recorder into a Python environment, and takes it out again."""
