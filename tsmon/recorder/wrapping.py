"""Puts the recorder's code around a method of the job."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Replace a method with one that calls `around` with the method and its arguments."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return around(method, *arguments, **options)

    setattr(owner, name, wrapped)
