"""The states and checkpoints of a run folder."""
