"""Paints hostile charts. It runs in a process of its own, since a miss would abort that process."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.builders import in_memory
from tsmon.charts import cursor
from tsmon.charts.chart import of_run, of_runs
from tsmon.charts.frame import frame
from tsmon.charts.paint import paint
from tsmon.charts.view import AXES, SMOOTHINGS, View
from tsmon.text.lines import width_of

EDGE_CASES = [0.0, 1.0, 1 + 1e-15, -1.0, 1e300, 5e-324]
VALUE = st.one_of(st.floats(), st.sampled_from(EDGE_CASES), st.floats(0, 5))
LENGTH = st.sampled_from([1, 1, 30])
STRIDE = st.sampled_from([-3, 0, 1, 500, 10**12])
STRETCHES = st.lists(st.tuples(VALUE, VALUE, LENGTH, STRIDE), min_size=1, max_size=8)
STEP = st.none() | st.integers(1, 3000)
VIEWS = st.builds(
    View,
    smoothing=st.sampled_from(list(SMOOTHINGS)),
    log=st.booleans(),
    clip=st.booleans(),
    axis=st.sampled_from(AXES),
    width=STEP,
    right=STEP,
)


def history_of(stretches):
    """Each stretch logs one loss again and again, and ends in an evaluation."""
    history, step = [], 0
    for loss, other, length, stride in stretches:
        for _ in range(length):
            step = max(0, step + stride)
            history.append({"loss": loss, "epoch": other, "num_tokens": other, "step": step})
        history.append({"eval_loss": other, "step": step})
    return history


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=500,
    suppress_health_check=list(HealthCheck),
)
@given(STRETCHES, VIEWS, st.integers(4, 90), st.integers(0, 14), st.booleans())
def every_chart_has_its_exact_size(stretches, view, width, height, overlay):
    history = history_of(stretches)
    report = in_memory(history)
    if overlay:
        without_a_loss = in_memory([])
        chart = of_runs(enumerate([report, without_a_loss]), "loss")
    else:
        chart = of_run(report, ["loss", "eval_loss"])
    picture = paint(chart, view, width - 2, height)
    middle = cursor.snap(chart, history[-1]["step"] // 2)
    lines = frame(chart, picture, view, width, cursor.next_column(chart, picture, middle, 1))
    assert [width_of(row) for row in lines] == [width] * (height + 2)


every_chart_has_its_exact_size()
