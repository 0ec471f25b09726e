"""Series and a view to styled lines. Only `canvas` imports plotext."""
