"""Keeps a Snapshot current: events and a stat poll say what to read again, and workers read it."""
