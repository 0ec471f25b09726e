"""Filter, order and compare the runs of a Snapshot."""
