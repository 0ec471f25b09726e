"""Things that are polled: paths, folders, logs and checkpoints."""
