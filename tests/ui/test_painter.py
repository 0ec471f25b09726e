"""The thread that paints charts."""

from queue import SimpleQueue
from threading import Semaphore

import pytest

from tests.support.panels import texts
from tsmon.charts.chart import Chart
from tsmon.charts.view import View
from tsmon.ui import painter as module
from tsmon.ui.painter import Painter, PaintRequest

A, B, C = (PaintRequest(Chart(name, (), (0, 1)), View(), 60, 3) for name in "abc")


class Easel:
    """A painter whose picture of a chart is the chart's name, and that waits before each."""

    def __init__(self):
        self.begun, self.handed, self.may_paint = SimpleQueue(), SimpleQueue(), Semaphore(0)
        self.painter = Painter(lambda: self.handed.put(list(map(self.painter.get, (A, B, C)))))

    def paint(self, chart, *_):
        self.begun.put(chart.name)
        self.may_paint.acquire(timeout=10)
        return chart.name

    def next_painted(self):
        name = self.begun.get(timeout=10)
        self.may_paint.release()
        return name


@pytest.fixture
def easel(monkeypatch):
    easel = Easel()
    monkeypatch.setattr(module, "paint", easel.paint)
    monkeypatch.setattr(module, "_HANDOVER_SECONDS", 3600)
    yield easel
    easel.painter.stop()


def test_only_what_is_missing_is_painted_and_what_is_not_wanted_is_let_go(easel):
    easel.painter.want([A, B])
    assert (easel.next_painted(), easel.begun.get(timeout=10)) == ("a", "b")
    assert not easel.painter.idle
    easel.may_paint.release()
    assert (easel.handed.get(timeout=10), easel.painter.idle) == (["a", "b", None], True)
    easel.painter.want([C, B])
    assert (easel.next_painted(), easel.handed.get(timeout=10)) == ("c", [None, "b", "c"])


def test_a_later_request_takes_the_place_of_the_rest(easel):
    easel.painter.want([A, B])
    assert easel.begun.get(timeout=10) == "a"
    easel.painter.want([C])
    easel.may_paint.release()
    assert easel.next_painted() == "c"


def test_a_fault_in_painting_is_shown_in_the_charts_place(easel, monkeypatch):
    monkeypatch.setattr(module, "paint", lambda *_: 1 / 0)
    easel.painter.want([A])
    picture, *_ = easel.handed.get(timeout=10)
    assert "ZeroDivisionError" in "".join(texts(picture.lines))
