"""Regenerates the generated pages and the README's pictures: `make docs`."""

import asyncio
import tempfile
from collections import defaultdict
from html import escape
from pathlib import Path
from typing import NamedTuple

from rich.cells import cell_len

from tsmon.demo.machine import SimulatedMonitor
from tsmon.demo.simulation import Simulation
from tsmon.health import manual
from tsmon.settings import Settings
from tsmon.ui import keys
from tsmon.ui.app import WatchApp
from tsmon.ui.theme import THEMES

DOCS = Path(__file__).parent
SIZE = (100, 30)
BACKGROUND = THEMES["dark"].background
CELL_WIDTH, CELL_HEIGHT, BASELINE, MARGIN = 9, 19, 14, 8
FONT = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="15"'
BLANK_BRAILLE = 0x2800
# For each bit of a braille character, its dot's column and row.
BRAILLE_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))


class Scene(NamedTuple):
    """One frame of the moving picture: the demo at a step, after some keys."""

    step: int
    seconds: float
    keys: tuple[str, ...] = ()


STILL = Scene(1200, seconds=3.5)
COMPARISON = Scene(1800, seconds=3.5, keys=("c",))
SCENES = (
    *(Scene(step, seconds=0.5) for step in range(600, 1001, 100)),
    STILL,
    Scene(1400, seconds=0.7),
    Scene(1600, seconds=0.7),
    Scene(1800, seconds=2.5, keys=("down",)),
    Scene(1800, seconds=2.5, keys=("down", "down")),
    COMPARISON,
)


class Drawing:
    """A screen on an exact grid. Braille is drawn as dots, since few fonts fit it to a cell."""

    def __init__(self, strips):
        self._boxes, self._texts, self._dots = [], [], defaultdict(str)
        for row, strip in enumerate(strips):
            left = 0
            for segment in strip:
                self._add(segment, left, row * CELL_HEIGHT)
                left += segment.cell_length * CELL_WIDTH

    def _add(self, segment, left, top):
        style = segment.style
        if style.bgcolor.name != BACKGROUND:
            self._boxes.append(
                f'<rect x="{left}" y="{top}" width="{segment.cell_length * CELL_WIDTH}" '
                f'height="{CELL_HEIGHT}" fill="{style.bgcolor.name}" shape-rendering="crispEdges"/>'
            )
        glyphs, places = "", []
        for char in segment.text:
            bits = ord(char) - BLANK_BRAILLE
            if 0 <= bits <= 0xFF:
                self._dots[style.color.name] += dots(bits, left, top)
            elif char != " ":
                glyphs += escape(char)
                places.append(str(left))
            left += cell_len(char) * CELL_WIDTH
        if glyphs:
            weight = ' font-weight="bold"' if style.bold else ""
            place = f'x="{" ".join(places)}" y="{top + BASELINE}"'
            self._texts.append(f'<text {place} fill="{style.color.name}"{weight}>{glyphs}</text>')

    def elements(self):
        curves = [
            f'<path d="{path}" stroke="{colour}" stroke-width="2.6" stroke-linecap="round"/>'
            for colour, path in self._dots.items()
        ]
        return [*self._boxes, *curves, *self._texts]


def dots(bits, left, top):
    """A path of lines with no length, which round caps make into dots."""
    raised = (dot for bit, dot in enumerate(BRAILLE_DOTS) if bits & (1 << bit))
    return "".join(
        f"M{left + 2 + x * CELL_WIDTH / 2} {top + 2 + y * CELL_HEIGHT / 4}h0" for x, y in raised
    )


def svg(elements):
    """Return the text of an SVG file that has these elements on the app's background."""
    width, height = SIZE[0] * CELL_WIDTH + 2 * MARGIN, SIZE[1] * CELL_HEIGHT + 2 * MARGIN
    size = f'width="{width}" height="{height}"'
    view = f'viewBox="{-MARGIN} {-MARGIN} {width} {height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {view} {size} {FONT}>',
        f'<rect x="{-MARGIN}" y="{-MARGIN}" {size} rx="6" fill="{BACKGROUND}"/>',
        *elements,
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


def animation(scenes):
    """Return the elements that show these scenes in a loop.

    A viewer that does not animate, or a reader who has asked for less motion, gets the still.
    """
    total_seconds = sum(scene.seconds for scene in scenes)
    elements = ["<style>@media (prefers-reduced-motion) { g { animation: none !important } }"]
    groups = []
    elapsed = 0
    for number, scene in enumerate(scenes):
        start, end = elapsed / total_seconds, (elapsed + scene.seconds) / total_seconds
        elapsed += scene.seconds
        elements.append(
            f"@keyframes scene{number} {{ 0%, 100% {{ opacity: 0 }} "
            f"{start:.2%} {{ opacity: 1 }} {end:.2%} {{ opacity: 0 }} }}"
        )
        style = f"animation: scene{number} {total_seconds:g}s step-end infinite"
        groups += [f'<g opacity="{int(scene is STILL)}" style="{style}">', *drawn(scene), "</g>"]
    return [*elements, "</style>", *groups]


def drawn(scene):
    """Return the elements of the app's screen in a scene."""
    with tempfile.TemporaryDirectory() as folder:
        Simulation(Path(folder), head_start=scene.step, seconds_per_log=12)
        return asyncio.run(screen_after(scene.keys, Path(folder))).elements()


async def screen_after(presses, folder):
    """Run the real app on a folder, press some keys, and return a drawing of its screen."""
    settings = Settings()
    app = WatchApp("demo (simulated)", settings, SimulatedMonitor(folder, settings))
    async with app.run_test(size=SIZE) as pilot:
        while app.session.snapshot.pending:
            await pilot.pause(0.05)
        for key in (*presses, "ctrl+l"):
            await pilot.press(key)
            while not app.session.painter.idle:
                await pilot.pause(0.02)
        await pilot.pause(0.1)
        return Drawing(app.screen._compositor.render_strips())


def main():
    (DOCS / "rules.md").write_text(manual.markdown())
    (DOCS / "keys.md").write_text(keys.markdown())
    (DOCS / "demo.svg").write_text(svg(animation(SCENES)))
    (DOCS / "compare.svg").write_text(svg(drawn(COMPARISON)))


if __name__ == "__main__":
    main()
