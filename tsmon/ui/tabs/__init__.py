"""The tabs of the run page."""
