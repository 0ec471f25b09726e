"""The overrides of private parts of Textual, which are why its version is pinned."""
