"""Reads how a job was started: its script, its config and what Slurm says of it."""
