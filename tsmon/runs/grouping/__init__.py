"""Decides which folders, logs and jobs belong to one run."""
