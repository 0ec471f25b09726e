"""The frozen nouns. Nothing here does I/O."""
