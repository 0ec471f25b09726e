"""Reads figures back."""

import re
from xml.etree import ElementTree

import numpy as np


def elements_of(drawing, tag):
    return list(ElementTree.fromstring(drawing).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def texts_of(drawing):
    return [text.text for text in elements_of(drawing, "text")]


def value_reader(drawing):
    """Return the function from a height to a value, by the labels of the first linear y axis."""
    texts = [text for text in elements_of(drawing, "text") if text.get("text-anchor") == "end"]
    labels = [text for text in texts if text.text != "NaN"]
    below_the_middle = 38.5
    heights = [float(label.get("y")) - below_the_middle for label in labels]
    return np.poly1d(np.polyfit(heights, [float(label.text) for label in labels], 1))


def stretches_of(drawing, style="series0"):
    """Return the unbroken parts of the first solid line in a style, as the values of its points."""
    paths = elements_of(drawing, "path")
    line = next(
        path for path in paths if path.get("class") == style and path.get("stroke-width") == "15"
    )
    parts = [re.findall(r"-?\d+", part) for part in line.get("d").split("M")[1:]]
    return [value_reader(drawing)(np.cumsum(list(map(int, part[1::2])))) for part in parts]
