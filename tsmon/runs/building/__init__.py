"""Builds one Run from the folders, logs and jobs that belong to it."""
