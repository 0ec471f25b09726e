"""Regenerates the generated pages and the README's pictures: `make docs`."""

import asyncio
import tempfile
from html import escape
from pathlib import Path

from rich.cells import cell_len

from tsmon.demo.simulation import Simulation
from tsmon.health import manual
from tsmon.monitor.monitor import Monitor
from tsmon.settings import Settings
from tsmon.ui import keys, palette
from tsmon.ui.app import WatchApp

DOCS = Path(__file__).parent
CELL_WIDTH, CELL_HEIGHT = 9, 19
BRAILLE_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))


def svg(lines, theme):
    """The app's lines on an exact grid. Braille is drawn as dots, since few fonts give it the width of a cell."""
    back = palette.COLOURS[theme]["back"]
    shapes, texts, dots = [], [], {}
    for row, spans in enumerate(lines):
        column, top = 0, row * CELL_HEIGHT
        for text, words in spans:
            style = palette.style(words, theme)
            colour, width = style.color.name, cell_len(text) * CELL_WIDTH
            if style.bgcolor.name != back and text:
                box = f'x="{column * CELL_WIDTH}" y="{top}" width="{width}" height="{CELL_HEIGHT}"'
                shapes.append(
                    f'<rect {box} fill="{style.bgcolor.name}" shape-rendering="crispEdges"/>'
                )
            glyphs = ""
            for char in text:
                left, bits = column * CELL_WIDTH, ord(char) - 0x2800
                if 0 <= bits < 256:
                    raised = (dot for bit, dot in enumerate(BRAILLE_DOTS) if bits >> bit & 1)
                    dots.setdefault(colour, []).extend(
                        f"M{left + 2 + 4.5 * x} {top + 2 + 4.75 * y}h0" for x, y in raised
                    )
                elif char != " ":
                    glyphs += f'<tspan x="{left}">{escape(char)}</tspan>'
                column += cell_len(char)
            weight = ' font-weight="bold"' if style.bold else ""
            texts += (
                [f'<text y="{top + 14}" fill="{colour}"{weight}>{glyphs}</text>'] if glyphs else []
            )
    shapes += [
        f'<path d="{"".join(path)}" stroke="{colour}" stroke-width="2.6" stroke-linecap="round"/>'
        for colour, path in dots.items()
    ]
    width, height = column * CELL_WIDTH + 16, len(lines) * CELL_HEIGHT + 16
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-8 -8 {width} {height}" width="{width}" height="{height}" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="15">\n'
        f'<rect x="-8" y="-8" width="{width}" height="{height}" rx="6" fill="{back}"/>\n'
        + "\n".join(shapes + texts)
        + "\n</svg>\n"
    )


async def picture(folder, size, presses, theme="dark", title="demo (simulated runs)"):
    """Run the real app on a folder, press some keys, and give its screen."""
    settings = Settings(theme=theme)
    app = WatchApp(title, settings, Monitor([folder], settings))
    async with app.run_test(size=size) as pilot:
        while app.session.snapshot.pending:
            await pilot.pause(0.05)
        for key in (*presses, "ctrl+l"):
            await pilot.press(key)
            while not app.painter.idle:
                await pilot.pause(0.02)
        await pilot.pause(0.1)
        return svg(app.surface.lines, theme)


def main():
    (DOCS / "rules.md").write_text(manual.markdown())
    (DOCS / "keys.md").write_text(keys.markdown())
    with tempfile.TemporaryDirectory() as folder:
        Simulation(Path(folder), head_start=1600, seconds_per_log=12)
        (DOCS / "overview.svg").write_text(asyncio.run(picture(folder, (100, 30), [])))
        (DOCS / "compare.svg").write_text(asyncio.run(picture(folder, (100, 30), "c")))


if __name__ == "__main__":
    main()
