import csv
import io
import json
import math
from dataclasses import replace

import numpy as np
import pytest

from tests.support.builders import in_memory
from tests.support.staged import logged, staged
from tsmon.model.curves import Curves
from tsmon.output.points import write_csv, write_jsonl

NAME, METRIC = 'lr, "50%s"', "a,%d"
VALUES = [1e-7, math.nan, math.inf, -math.inf, 1e22]


def exported(write, values):
    history = [{METRIC: value, "step": step} for step, value in enumerate(values, 1)]
    stream = io.StringIO()
    write([in_memory(history, name=NAME).run], stream)
    return stream.getvalue().splitlines()


def test_csv_quotes_names_and_spells_out_what_is_no_number():
    _, *rows = csv.reader(exported(write_csv, VALUES))
    texts = ["1e-07", "NaN", "Infinity", "-Infinity", "1e+22"]
    assert rows == [[NAME, str(step), METRIC, text, "", ""] for step, text in enumerate(texts, 1)]


@pytest.mark.parametrize("name", ["=1", "+1", "-1", "@a"])
def test_no_name_in_csv_is_a_formula(name):
    table = io.StringIO()
    write_csv([staged(logged(loss=[-2.0]), name=name).run], table)
    assert table.getvalue().splitlines()[1] == f"'{name},1,loss,-2.0,,"


def test_each_line_is_what_the_json_module_would_write():
    values = [1e-7, "NaN", "Infinity", "-Infinity", 1e22]
    points = [
        {"run": NAME, "step": step, "metric": METRIC, "value": value, "epoch": None, "time": None}
        for step, value in enumerate(values, 1)
    ]
    assert exported(write_jsonl, VALUES) == list(map(json.dumps, points))


def test_no_line_is_lost_between_writes():
    lines = exported(write_jsonl, [0.5] * 2001)
    assert [json.loads(line)["step"] for line in lines] == list(range(1, 2002))


def test_each_point_has_its_entry_s_epoch_and_time_and_says_if_its_step_was_inferred():
    exact = staged(logged(loss=[5.0]), name=" =1+1\n").run
    run = staged(logged(10, loss=[2.0, 1.0], epoch=[0.5, 1.5], **{"@kl": [None, 3.0]})).run
    history = replace(run.metrics, times=np.array([7.0, 8.0]), guessed=np.array([False, True]))
    runs = [exact, replace(run, curves=Curves(history))]
    table, lines = io.StringIO(), io.StringIO()
    write_csv(runs, table)
    write_jsonl(runs, lines)
    assert table.getvalue().splitlines() == [
        "run,step,metric,value,epoch,time,step_inferred",
        "' =1+1\\n,1,loss,5.0,,,False",
        "run,10,loss,2.0,0.5,7.0,False",
        "run,20,loss,1.0,1.5,8.0,True",
        "run,20,'@kl,3.0,1.5,8.0,True",
    ]
    first, *_, last = map(json.loads, lines.getvalue().splitlines())
    assert first["run"] == exact.name
    assert list(last.values()) == ["run", 20, "@kl", 3.0, 1.5, 8.0, True]
