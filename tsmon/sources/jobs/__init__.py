"""The user's training jobs on this host, found among the processes."""
