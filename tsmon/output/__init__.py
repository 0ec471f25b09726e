"""Text, JSON and CSV of a Snapshot. The app shows the same tables."""
