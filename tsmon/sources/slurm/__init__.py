"""The user's Slurm jobs as a source."""
