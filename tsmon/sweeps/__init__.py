"""What runs say about each other: how each will end, which to stop, and what mattered."""
