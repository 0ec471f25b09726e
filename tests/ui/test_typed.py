"""What the palette makes of a typed number."""

from types import SimpleNamespace

import pytest

from tests.support.panels import session_of
from tests.support.posed import posed
from tsmon.ui.tabs.charts import ChartsTab
from tsmon.ui.typed import typed_action


@pytest.fixture
def page():
    charts = ChartsTab(session_of(), posed())
    return SimpleNamespace(charts=charts, go_to_step=charts.go_to_step)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("500", "go to step 500"),
        (" Step 1,234_567 ", "go to step 1234567"),
        ("2.5K", "go to step 2500"),
        ("1m", "go to step 1000000"),
        ("y 0.9 0.8", "show loss from 0.8 to 0.9"),
        ("y=-1:1", "show loss from -1 to 1"),
        ("y auto", "scale loss to its data"),
        *((text, None) for text in ("", "1,23", "5x", "y 1", "yauto", "zoom")),
    ],
)
def test_a_text_is_a_step_a_range_or_neither(page, text, name):
    action = typed_action(text, page)
    assert (action and action.name) == name


def test_each_action_does_what_its_name_says(page):
    session = page.charts.session
    for text in ("48", "y 1 2"):
        typed_action(text, page).call()
    assert (session.cursor, session.y_ranges) == (50, {"loss": (1, 2)})
    typed_action("y auto", page).call()
    assert session.y_ranges == {}


def test_a_range_needs_a_chart(page):
    page.charts = None
    assert typed_action("y 1 2", page) is None
