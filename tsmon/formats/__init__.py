"""Bytes to recordings, one module for each format. Nothing here opens a file."""
