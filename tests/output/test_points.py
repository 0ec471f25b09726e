import csv
import io
import json
import math

from tests.support.builders import in_memory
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
