"""Style words to colours. Each colour keeps its hue, and stays off the background, when reduced to sixteen."""

import os
from functools import cache

from rich.style import Style

_ROLES = ("text", "back", "selected", "dim", "faint", "error", "warning", "note", "good", "accent")
_NAMES = (*_ROLES, *(f"series{index}" for index in range(8)))
_DARK = (
    *(
        "#d7d7d7",
        "#121212",
        "#444444",
        "#9e9e9e",
        "#626262",
        "#ff5f5f",
        "#ffd75f",
        "#87afff",
        "#5fd75f",
        "#5fd7ff",
    ),
    *("#5fd7ff", "#ffaf5f", "#ff87ff", "#87ff5f", "#8787ff", "#ff5f5f", "#ffffff", "#00af87"),
)
_LIGHT = (
    *(
        "#1c1c1c",
        "#ffffff",
        "#d0d0d0",
        "#585858",
        "#a8a8a8",
        "#d70000",
        "#af5f00",
        "#005fd7",
        "#008700",
        "#005faf",
    ),
    *("#005fd7", "#d75f00", "#af00af", "#008700", "#008787", "#d70000", "#000000", "#5f5f87"),
)
COLOURS = {
    "dark": dict(zip(_NAMES, _DARK, strict=True)),
    "light": dict(zip(_NAMES, _LIGHT, strict=True)),
}


@cache
def style(words: str, theme: str) -> Style:
    parts = words.split()
    selected = "selected" in parts
    if os.environ.get("NO_COLOR"):
        return Style(bold="bold" in parts, dim="faint" in parts, reverse=selected)
    colours = COLOURS[theme]
    role = next((part for part in parts if part in colours and part != "selected"), "text")
    # At sixteen colours the greys would be that of the selection.
    role = "text" if selected and role in ("dim", "faint") else role
    return Style(
        color=colours[role],
        bgcolor=colours["selected" if selected else "back"],
        bold="bold" in parts,
    )
