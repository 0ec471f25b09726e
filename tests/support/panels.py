"""A session and its panels, with no app around them."""

from tests.support.builders import THEN, wait_for
from tsmon.model.report import Snapshot
from tsmon.settings import Settings
from tsmon.text.lines import plain
from tsmon.ui.session import Session


def session_of(*reports, **settings):
    """It shows these runs at the time `THEN`, and paints no chart."""
    session = Session("outputs", Settings(**settings), lambda: THEN, lambda: None)
    session.painter.stop()
    session.take(Snapshot(reports))
    return session


def texts(lines):
    return [plain(row).rstrip() for row in lines]


def words(lines):
    """Each line with one space between its words."""
    return [" ".join(text.split()) for text in texts(lines)]


def styles(row):
    """The style of each text in a line."""
    return {text.strip(): style.strip() for text, style in row if text.strip()}


def table_of(panel, width=120):
    """The heading and all rows of a list."""
    return panel.table(range(panel.count()), width)


def requests_of(tab):
    """Gives a list of what a tab asks of its page from now on."""
    requests = []
    tab.post_message = requests.append
    return requests


def painted(grid, width=80, height=24):
    """The lines of some charts, once they are painted."""
    grid.draw(width, height)
    wait_for(lambda: grid.session.painter.idle, 10)
    return texts(grid.draw(width, height))
