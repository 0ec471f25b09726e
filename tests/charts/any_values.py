"""Paints hostile charts. It runs in a process of its own, since a miss would abort that process."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.builders import in_memory
from tsmon.charts import cursor
from tsmon.charts.chart import of_run, of_runs
from tsmon.charts.frame import frame
from tsmon.charts.paint import paint
from tsmon.charts.view import AXES, SMOOTHINGS, View
from tsmon.text.lines import width_of

VALUE = st.one_of(
    st.floats(), st.sampled_from([0.0, 1.0, 1 + 1e-15, -1.0, 1e300, 5e-324]), st.floats(0, 5)
)
STRETCHES = st.lists(
    st.tuples(VALUE, VALUE, st.sampled_from([1, 1, 30]), st.sampled_from([-3, 0, 1, 500, 10**12])),
    min_size=1,
    max_size=8,
)
STEP = st.none() | st.integers(1, 3000)
VIEWS = st.builds(
    View,
    st.sampled_from(list(SMOOTHINGS)),
    st.booleans(),
    st.booleans(),
    st.sampled_from(AXES),
    STEP,
    STEP,
)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=500,
    suppress_health_check=list(HealthCheck),
)
@given(STRETCHES, VIEWS, st.integers(4, 90), st.integers(0, 14), st.booleans())
def every_chart_has_its_exact_size(stretches, view, width, height, overlay):
    history, step = [], 0
    for value, other, length, stride in stretches:
        for _ in range(length):
            history.append(
                {
                    "loss": value,
                    "epoch": other,
                    "num_tokens": other,
                    "step": (step := max(0, step + stride)),
                }
            )
        history.append({"eval_loss": other, "step": step})
    report = in_memory(history)
    chart = (
        of_runs(enumerate([report, in_memory([])]), "loss")
        if overlay
        else of_run(report, ["loss", "eval_loss"])
    )
    picture = paint(chart, view, width - 2, height)
    at = cursor.next_column(chart, picture, cursor.snap(chart, step // 2), 1)
    assert [width_of(row) for row in frame(chart, picture, view, width, at)] == [width] * (
        height + 2
    )


every_chart_has_its_exact_size()
