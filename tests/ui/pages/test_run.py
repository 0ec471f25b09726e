"""The page of one run: its heading and its footer."""

import pytest

from tests.support.panels import session_of, words
from tests.support.posed import posed, saved
from tsmon.ui.pages.run import RunPage

CHARTS_HINTS = ["↑↓ chart", "fill", "cursor", "filter", "neighbour", "zoom", "smooth", "log"]


@pytest.mark.parametrize(
    ("tab", "hints"),
    [
        ("charts", [*CHARTS_HINTS, ": step", "reset", "pin"]),
        ("checkpoints", ["copy_path", "open", "keep", "neighbour", "palette"]),
    ],
)
def test_a_tabs_first_hints_come_before_the_pages_and_the_colon_is_named_once(tab, hints):
    report = posed()
    assert RunPage(session_of(report), report, tab).hints() == ["back", "1-8 tabs", *hints]


@pytest.mark.parametrize(("tab", "step"), [("checkpoints", 40), ("config", None)])
def test_only_the_checkpoints_tab_has_a_selected_checkpoint(tab, step):
    report = posed(checkpoints=(saved(20), saved(40)))
    assert RunPage(session_of(report), report, tab).checkpoint == (step and saved(step))


@pytest.mark.parametrize("others", [0, 15])
@pytest.mark.parametrize("other", ["a", "z"], ids=["before", "after"])
def test_a_long_name_keeps_what_tells_it_from_a_run_before_or_after_it(other, others):
    report, neighbour = (posed(f"{'long-' * 5}lr{rate}{'-name' * 5}") for rate in ("m", other))
    session = session_of(*(posed(f"a{number}") for number in range(others)), report, neighbour)
    header, *_ = RunPage(session, report).compose()
    assert "lrm" in words(header.draw(80, 1))[0]


def test_a_step_that_is_typed_in_the_history_selects_its_row():
    report = posed()
    page = RunPage(session_of(report), report, "history")
    page.go_to_step(30)
    assert (page.steered.selected, page.session.cursor) == (2, None)
