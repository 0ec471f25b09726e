"""Finds how a job ended from the last text that it printed."""
