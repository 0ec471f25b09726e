"""Questions to the machine about a run."""
