"""Saves the chart in focus as a figure. It goes in tsmon's own folder, and so in no watched one."""

import re
import threading
import time
from collections.abc import Callable

from tsmon.charts.chart import Chart
from tsmon.charts.view import View
from tsmon.figures.curves import curve_plot
from tsmon.figures.files import figure
from tsmon.storage.atomic import write_atomically
from tsmon.storage.places import state_folder
from tsmon.ui.actions import ActionEnded
from tsmon.ui.pages.page import Page

_NOT_IN_A_FILE_NAME = re.compile(r"[^A-Za-z0-9_.]+")
_LONGEST_NAME = 80
_PRIVATE = 0o700


def save_chart(page: Page) -> None:
    """Save a page's chart as it is viewed, in the background, and then show the path."""
    charts = page.charts
    box = charts.boxes.get(charts.current or "") if charts else None
    if box is None or not box.request.chart.traces:
        page.session.tell("There is no chart to save.", "dim")
        return
    chart = box.request.chart
    of_what = "runs" if chart.overlay or page.report is None else page.report.run.name
    arguments = chart, box.request.view, f"{of_what} {chart.name}", page.app.post_message
    threading.Thread(target=_save, args=arguments, name="tsmon-figure", daemon=True).start()


def _save(chart: Chart, view: View, title: str, tell: Callable[[ActionEnded], object]) -> None:
    """Write a chart as an SVG file in tsmon's state folder, and `tell` how that went."""
    name = _NOT_IN_A_FILE_NAME.sub("-", title)[-_LONGEST_NAME:]
    drawing = figure([curve_plot(chart, view)], title)
    try:
        folder = state_folder()
        folder.mkdir(mode=_PRIVATE, parents=True, exist_ok=True)
        target = folder / "figures" / f"{time.strftime('%Y%m%d-%H%M%S')}-{name}.svg"
        target.parent.mkdir(exist_ok=True)
        write_atomically(target, drawing.encode())
    except OSError as error:
        tell(ActionEnded(f"The chart was not saved: {error}", has_failed=True))
    else:
        tell(ActionEnded(f"Saved as {target}", has_failed=False))
