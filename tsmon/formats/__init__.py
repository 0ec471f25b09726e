"""Bytes to model, one module for each format. Nothing here knows about folders."""
