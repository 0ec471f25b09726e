"""What the palette makes of a number: a step to go to, or a range for the y axis."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tsmon.charts.view import parse_y_range
from tsmon.text.numbers import exact
from tsmon.ui.pages.page import Page

_STEP = re.compile(r"(?:step\s*)?(?P<number>\d{1,15}(?:\.\d{1,6})?)(?P<unit>[km]?)", re.ASCII)
_SEPARATOR_OF_THOUSANDS = re.compile(r"(?<=\d)[,_](?=\d{3})")
_UNITS = {"": 1, "k": 1000, "m": 1_000_000}
_Y_RANGE = re.compile(r"y(?![a-z])\s*=?\s*(?P<ends>.+)")


class Typed(NamedTuple):
    """An action that is spelt out by what was typed."""

    name: str
    call: Callable[[], None]


def typed_action(text: str, page: Page) -> Typed | None:
    """Return the action for a text such as `50000`, `50k`, `y 0.8 0.9` or `y auto`, or None."""
    text = text.strip().lower()
    if found := _STEP.fullmatch(_SEPARATOR_OF_THOUSANDS.sub("", text)):
        step = round(float(found["number"]) * _UNITS[found["unit"]])
        return Typed(f"go to step {step}", partial(page.go_to_step, step))
    found, charts = _Y_RANGE.fullmatch(text), page.charts
    if found is None or charts is None:
        return None
    if found["ends"] == "auto":
        return Typed(f"scale {charts.current} to its data", partial(charts.set_y_range, None))
    if ends := parse_y_range(found["ends"]):
        name = f"show {charts.current} from {' to '.join(map(exact, ends))}"
        return Typed(name, partial(charts.set_y_range, ends))
    return None
