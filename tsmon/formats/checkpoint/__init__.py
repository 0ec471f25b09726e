"""Reads the files inside a checkpoint folder."""
