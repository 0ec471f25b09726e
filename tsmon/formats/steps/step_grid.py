"""Where `placed_by_bar` is imported from until its caller has moved."""

from tsmon.formats.steps.infer import placed_by_bar

__all__ = ["placed_by_bar"]
