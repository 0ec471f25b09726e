"""Changes between Snapshots as events, and their delivery to people and commands."""
