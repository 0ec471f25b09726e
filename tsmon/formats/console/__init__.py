"""Reads the text that a job prints, from a log file or a terminal pane."""
