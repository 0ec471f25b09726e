"""Which columns the table of runs has."""

from itertools import pairwise

import pytest

from tests.support.staged import logged, staged
from tsmon.model.outlook import Placing
from tsmon.model.report import State
from tsmon.output import run_table
from tsmon.output.run_table import Columns, columns_for, extra_fields, headings
from tsmon.text.lines import line, plain
from tsmon.text.table import NumberCell, table, with_numbers

NOW = 10_000.0
HISTORY = logged(
    250,
    loss=[2, 1],
    eval_loss=[1.5, 1.75],
    grad_norm=[3, 4],
    eval_f1=[0.5, 0.25],
    learning_rate=[1, 1],
)


def finished(history=HISTORY, **fields):
    return staged(history, state=State.FINISHED, **fields)


def rows_of(report, columns, width=None):
    cells = with_numbers([run_table.cells(report, NOW, columns)])
    return [plain(row) for row in table(headings(columns, width), cells, width)]


def test_the_loss_needs_a_column_of_its_own_only_beside_a_policy():
    asked, policy = ["name", "loss", "kl", "eta", "kl"], staged(logged(reward=[1]))
    assert extra_fields(asked, [finished()]) == ["kl"]
    assert extra_fields(asked, [finished(), policy]) == ["loss", "kl"]


def test_columns_are_for_what_varies_and_for_telling_metrics_that_most_runs_log():
    rows = [
        finished(HISTORY, arguments={"a": 1, "b": 1, "same": 1}),
        finished([*HISTORY, {"kl": 1, "step": 600}], arguments={"a": 2, "b": 2, "same": 1}),
    ]
    assert columns_for(rows, [], NOW) == Columns([], ["a", "b"], ["eval_f1", "grad_norm"])
    assert columns_for(rows, ["a", "eval_f1"], NOW) == (
        Columns(["a", "eval_f1"], ["b"], ["grad_norm"])
    )


@pytest.mark.parametrize("metric", ["aux_loss", "accuracy", "kl", "grad_norm", "eval_reward"])
def test_each_kind_of_telling_metric_can_get_a_column(metric):
    history = logged(loss=[1], eval_loss=[1], **{metric: [0.5]})
    report = finished(history, arguments={"metric_for_best_model": "eval_loss"})
    assert columns_for([report], [], NOW).metrics == [metric]


def test_the_mean_loss_of_the_summary_gets_no_column():
    summary = {"train_loss": 1.5, "train_runtime": 9, "step": 2}
    assert columns_for([finished([*logged(loss=[2, 1]), summary])], [], NOW).metrics == []


def test_there_are_at_most_eight_settings_and_six_metrics():
    history = logged(loss=[1], **{f"part{n}_loss": [1] for n in range(9)})
    rows = [finished(history, arguments=dict.fromkeys("abcdefghij", n)) for n in (1, 2)]
    columns = columns_for(rows, [], NOW)
    for found in (columns, Columns(settings=["z"], metrics=["z"]).after(columns)):
        assert (found.settings, found.metrics) == (list("abcdefgh"), columns.metrics[:6])
    assert len(columns.metrics) == 6


@pytest.mark.parametrize(
    ("other", "room"),
    [
        (finished(placing=Placing("eval_loss", 1)), (True, False, False)),
        (staged(state=State.CRASHED), (False, True, False)),
        (staged(), (False, True, True)),
    ],
)
def test_one_run_is_enough_for_stars_bars_and_reserved_room(other, room):
    columns = columns_for([finished(), other], [], NOW)
    assert (columns.has_stars, columns.has_bars, columns.is_live) == room


@pytest.mark.parametrize("kept", ["has_stars", "has_bars", "is_live"])
def test_a_column_that_was_shown_stays_in_its_place(kept):
    room = {kept: True}
    earlier = Columns(["x"], ["b"], ["kl"], **room)
    later = Columns(["y"], ["a", "b"], ["f1"])
    assert later.after(earlier) == Columns(["y"], ["b", "a"], ["kl", "f1"], **room)
    assert earlier.after(later) == Columns(["x"], ["a", "b"], ["f1", "kl"], **room)


BATCH = "per_device_train_batch_size"
BUSY = staged(
    HISTORY,
    arguments={BATCH: 8, "seed": 7},
    ends_at=NOW + 300,
    steps_per_second=2,
    wrote_at=NOW - 120,
    problems=("a problem",),
)
MANY = Columns(["eval_f1"], [BATCH, "seed"], ["grad_norm"], has_bars=True)


def test_each_cell_stands_under_its_heading():
    assert rows_of(BUSY, MANY) == [
        "  RUN  STATE        PROGRESS  ETA      SPEED  TREND  TRAIN  BEST EVAL  eval_f1  "
        "batch  seed  grad_norm  UPDATED  FLAGS    ",
        "? run  running?  ━━━───  50%   5m  2 steps/s  ▆▁         1  1.5 loss      0.25  "
        "    8     7          4   2m ago  1 problem",
    ]


def test_each_of_several_added_fields_and_metrics_has_its_cell():
    header, row = rows_of(finished(), Columns(["step", "size"], [], ["eval_f1", "grad_norm"]))
    assert "step  size  eval_f1  grad_norm" in header
    assert " 500   0 B     0.25          4" in row


def test_columns_give_way_in_the_order_of_their_use():
    cells = with_numbers([run_table.cells(BUSY, NOW, MANY)])
    narrowest = {}
    for width in range(125, 4, -3):
        header = plain(table(headings(MANY, width), cells, width)[0])
        narrowest |= dict.fromkeys(header.split(), width)
    order = "grad_norm seed UPDATED SPEED TREND batch STATE FLAGS PROGRESS ETA BEST TRAIN RUN"
    assert all(narrowest[sooner] > narrowest[later] for sooner, later in pairwise(order.split()))


@pytest.mark.parametrize(
    ("width", "state", "flags", "are_spare"),
    [
        (None, 8, 14, False),
        (67, 8, 14, True),
        (68, 8, 14, False),
        (90, 10, 14, False),
        (200, 10, 28, False),
    ],
)
def test_a_live_table_reserves_room_by_its_width(width, state, flags, are_spare):
    found = {heading.title: heading for heading in headings(Columns(is_live=True), width)}
    reserved = {title: heading.reserves for title, heading in found.items() if heading.reserves}
    fixed = {"ETA": 4, "SPEED": 12, "TREND": 10, "TRAIN": 6, "BEST EVAL": 11}
    assert reserved == fixed | {"STATE": state, "FLAGS": flags}
    assert found["STATE"].is_spare is found["FLAGS"].is_spare is are_spare


def test_numbers_stand_at_the_right_and_only_extras_are_spare():
    found = headings(MANY, 100)
    left = ["  RUN", "STATE", "TREND", "BEST EVAL", "FLAGS"]
    assert [heading.title for heading in found if not heading.right] == left
    spare = ["SPEED", "TREND", "batch", "seed", "grad_norm", "GPU", "UPDATED"]
    assert [heading.title for heading in found if heading.is_spare] == spare
    assert (found[0].squeezed, found[0].shrinks_to, found[-1].takes_the_rest) == (True, 14, True)
    assert found[2].brief_title == "DONE"


@pytest.mark.parametrize(
    ("columns", "title", "text"),
    [(Columns(), "DONE", "50%"), (Columns(in_steps=True), "PROGRESS", "500/1000")],
)
def test_progress_is_titled_by_its_form(columns, title, text):
    header, row = rows_of(finished(), columns)
    assert (header.split()[2], row.split()[3]) == (title, text)


@pytest.mark.parametrize(
    ("field", "cell"),
    [
        ("eval_f1", NumberCell(0.25)),
        ("best:eval_f1", NumberCell(0.5)),
        ("grad_norm", NumberCell(4, is_score=False)),
        ("learning_rate", line("~1")),
        ("best:unknown", line("-")),
        ("size", line("0 B")),
        ("best:mystery", line("-")),
        ("step", line("500")),
        ("model", line("m" * 15 + "…" + "m" * 16)),
    ],
)
def test_an_added_metric_is_a_number_and_anything_else_is_text(field, cell):
    report = finished([*HISTORY, {"mystery": 1, "step": 500}], arguments={"model": "m" * 40})
    assert run_table.cells(report, NOW, Columns([field]))[8] == cell


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("per_device_train_batch_size", "batch"),
        ("per_device_eval_batch_size", "eval_batch_size"),
        ("gradient_accumulation_steps", "accum"),
        ("lr_scheduler_type", "scheduler"),
        ("num_train_epochs", "epochs"),
        ("x" * 30, "x" * 11 + "…" + "x" * 12),
    ],
)
def test_a_long_argument_gets_a_short_title(name, title):
    assert run_table.setting_title(name) == title


def test_each_sortable_column_names_its_field_and_the_loss_is_in_one():
    def fields(*extra):
        return [heading.field for heading in headings(Columns(extra), None) if heading.field]

    assert fields() == ["name", "state", "progress", "eta", "loss", "best", "age", "flags"]
    assert fields("loss")[4:6] == ["best", "loss"]
