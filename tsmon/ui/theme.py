"""The two themes, and what becomes of them on a terminal without colour or without Unicode."""

from functools import cache

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme

from tsmon.text.safe import to_ascii

# A name is both a style word of a line and a variable of the stylesheet. Each colour keeps its
# hue, and stays off the background, when a terminal reduces it to sixteen. Red, amber and green
# tell of health, so no series has them.
_DARK = {
    "text": "#d7d7d7",
    "back": "#121212",
    "selected": "#444444",
    "dim": "#9e9e9e",
    "faint": "#626262",
    "error": "#ff5f5f",
    "warning": "#ffd75f",
    "note": "#87afff",
    "good": "#5fd75f",
    "accent": "#5fd7ff",
    "series0": "#5fd7ff",
    "series1": "#ff87ff",
    "series2": "#ffffff",
    "series3": "#5f5fff",
    "series4": "#af8787",
    "series5": "#008787",
    "series6": "#d70087",
    "series7": "#af00ff",
}
_LIGHT = {
    "text": "#1c1c1c",
    "back": "#ffffff",
    "selected": "#d0d0d0",
    "dim": "#585858",
    "faint": "#a8a8a8",
    "error": "#d70000",
    "warning": "#af5f00",
    "note": "#005fd7",
    "good": "#008700",
    "accent": "#005faf",
    "series0": "#005fd7",
    "series1": "#d700af",
    "series2": "#000000",
    "series3": "#00afff",
    "series4": "#87005f",
    "series5": "#008787",
    "series6": "#d787d7",
    "series7": "#8700ff",
}


def _theme(name: str, colours: dict[str, str]) -> Theme:
    """Return a Textual theme made of tsmon's named colours."""
    return Theme(
        name,
        dark=name == "dark",
        primary=colours["accent"],
        success=colours["good"],
        foreground=colours["text"],
        background=colours["back"],
        surface=colours["back"],
        variables=colours,
    )


THEMES = {"dark": _theme("dark", _DARK), "light": _theme("light", _LIGHT)}


@cache
def style(span_style: str, theme: str, *, no_color: bool = False) -> Style:
    """Return rich's style for a span's style words, in a theme."""
    words = span_style.split()
    bold, selected = "bold" in words, "selected" in words
    if no_color:
        return Style(bold=bold, dim="faint" in words, reverse=selected)
    colours = THEMES[theme].variables
    ink = next((word for word in words if word in colours and word != "selected"), "text")
    if not selected:
        return Style(color=colours[ink], bgcolor=colours["back"], bold=bold)
    if ink in ("dim", "faint"):
        ink = "text"  # At sixteen colours, these greys are that of the selection.
    return Style(color=colours[ink], bgcolor=colours["selected"], bold=bold)


class AsciiOnly(LineFilter):
    """Replaces each character on the screen with one of ASCII, for `--ascii`."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [segment._replace(text=to_ascii(segment.text)) for segment in segments]
