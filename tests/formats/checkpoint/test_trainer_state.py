import json
import os
import re

import jiter
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import NAN, entries, read_one, steps, write_state
from tsmon import limits
from tsmon.demo.writer import state_text
from tsmon.formats.checkpoint import trainer_state

HISTORY = entries(200, loss=lambda step, loss: NAN if step == 50 else loss)
TEXT = state_text(HISTORY, 1000)
STATE = json.loads(TEXT)


def read_state(path, earlier=None):
    with path.open("rb") as file:
        return trainer_state.read_state(file, earlier)


def table(history):
    return {
        name: (series.steps.tolist(), list(map(repr, series.values.tolist())))
        for name, series in history.items()
    }


def format_place(spell):
    history = [
        {key: spell(value) if key == "loss" else value for key, value in entry.items()}
        for entry in HISTORY
    ]
    return state_text(history, 1000).encode()


VARIANTS = {
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 without a mark": TEXT.encode("utf-16-le"),
    "utf-16, big-endian, without a mark": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "minified": json.dumps(STATE, separators=(",", ":")).encode(),
    "tabs": json.dumps(STATE, indent="\t").encode(),
    "other key order": json.dumps(dict(reversed(STATE.items())), indent=2).encode(),
    "strings": format_place(str),
    "tensors": format_place(lambda value: f"tensor({value}, device='cuda:0')"),
    "title lines": f"trainer_state.json at main\nRaw | Blame\n\n{TEXT}".encode(),
    "table bars": (
        "Title\n| | |\n|---|---|\n" + "".join(f"| {row.strip()} | |\n" for row in TEXT.splitlines())
    ).encode(),
    "a footer": f"{TEXT}Back to top\n".encode(),
    "blank lines after": f"{TEXT}\r\n \n".encode(),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", ["trainer_state.json", "state (1).txt"])
def test_a_file_as_people_save_it_equals_the_clean_one(tmp_path, variant, name):
    clean = read_one(write_state(tmp_path / "clean.json", HISTORY)).run
    (tmp_path / name).write_bytes(VARIANTS[variant])
    run = read_one(tmp_path / name).run
    assert (table(run.metrics), run.max_steps, run.problems) == (table(clean.metrics), 1000, ())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text(""), "empty"),
        (lambda path: path.write_bytes(bytes(500)), "NUL bytes"),
        (
            lambda path: path.write_text(
                "version https://git-lfs.github.com/spec/v1\noid sha256:0"
            ),
            "Git LFS pointer",
        ),
        (lambda path: path.write_text("<!DOCTYPE html><html>"), "HTML page"),
        (lambda path: path.write_text('{"hidden_size": 3}'), "not a Trainer state"),
        (lambda path: path.write_text("hello"), "not JSON"),
        (lambda path: path.write_text('{"log_history": [' + '{"a":' * 100_000), "nested deeper"),
        (
            lambda path: write_state(path, [{f"m{n}": 1 for n in range(limits.METRICS + 5)}]),
            "5000 metrics",
        ),
        (
            lambda path: (path.write_text("{"), os.truncate(path, limits.STATE_BYTES + 1)),
            "limit of 2048 MiB",
        ),
        (lambda path: path.symlink_to("nowhere"), "dangling link"),
        (os.mkfifo, "FIFO"),
        (os.mkdir, "a folder"),
    ],
)
def test_what_is_no_state_is_named_with_its_cause(tsmon, tmp_path, make, cause):
    write_state(tmp_path / "good/trainer_state.json", entries(100))
    (tmp_path / "bad").mkdir()
    make(path := tmp_path / "bad/trainer_state.json")
    result = tsmon("check", tmp_path, "--json")
    (problem,) = result.runs["bad"]["problems"]
    assert (result.status, result.runs["bad"]["state"], problem["path"]) == (
        2,
        "unreadable",
        str(path),
    )
    assert cause in problem["message"]
    assert result.runs["good"]["step"] == 100


def test_no_permission_is_named(tmp_path, monkeypatch):
    def refuse(path, flags):
        raise PermissionError(13, "Permission denied")

    write_state(tmp_path / "trainer_state.json", HISTORY)
    monkeypatch.setattr(os, "open", refuse)  # File modes do not stop root.
    assert read_one(tmp_path).run.problems[0].message == "permission denied"


@pytest.mark.parametrize("text", [TEXT, json.dumps(STATE)], ids=["native", "minified"])
def test_a_state_that_is_cut_for_good_gives_its_whole_entries(tmp_path, text):
    (tmp_path / "trainer_state.json").write_text(text[: text.index('"step": 100') + 10])
    report = read_one(tmp_path)
    assert steps(report) == list(range(10, 100, 10))
    assert re.search(r"cut off at byte \d+; partial", report.run.problems[0].message)


@pytest.mark.parametrize("before", ['"step": 100', '"step": 200', '"max_steps"'])
def test_a_whole_state_with_a_slip_is_not_called_cut_off(tmp_path, before):
    head, _, tail = TEXT.rpartition(before)
    (tmp_path / "trainer_state.json").write_text(f"{head},{before}{tail}")
    (problem,) = read_one(tmp_path).run.problems
    assert problem.message.startswith(f"damaged JSON on line {len(head.splitlines())};")


def test_odd_values_become_series_or_are_skipped(tmp_path):
    history = [
        {"loss": 1, "flag": True, "step": 1},
        {"loss": 2, "flag": 0, "step": 2},
        {"eval_accuracy": {"accuracy": 0.9}, "text": "hi", "list": [1], "none": None},
        {"loss": "inf", "big": 10**400, "\ud800": 3, "step": 3},
    ]
    assert table(read_state(write_state(tmp_path / "state", history)).history) == {
        "loss": ([1, 2, 3], ["1.0", "2.0", "inf"]),
        "flag": ([2], ["0.0"]),
        "eval_accuracy/accuracy": ([2], ["0.9"]),
        "big": ([3], ["inf"]),
        "\ud800": ([3], ["3.0"]),
    }


VALUES = st.one_of(
    st.floats(), st.integers(-3, 3), st.none(), st.booleans(), st.lists(st.integers(), max_size=2)
)
ENTRIES = st.lists(
    st.dictionaries(st.sampled_from(["loss", "a", "epoch", "step"]), VALUES, min_size=1),
    max_size=12,
)


@given(ENTRIES, ENTRIES, st.integers(0, 12))
def test_the_tail_parse_equals_a_full_parse_also_after_a_rollback(
    tmp_path, monkeypatch, first, more, kept
):
    monkeypatch.setattr(trainer_state, "_PIECE", 200)
    earlier = read_state(write_state(tmp_path / "state", first))
    path = write_state(tmp_path / "state", first[:kept] + more)
    tail, full = read_state(path, earlier).history, read_state(path).history
    assert table(tail) == table(full)
    assert np.array_equal(tail.epochs, full.epochs, equal_nan=True)
    path.write_text(json.dumps(json.loads(path.read_text())))
    assert table(read_state(path).history) == table(full)


def test_only_the_new_entries_of_a_later_checkpoint_are_parsed(tmp_path, monkeypatch):
    earlier = read_state(write_state(tmp_path / "state", entries(500)))
    parsed, parse = [], jiter.from_json
    monkeypatch.setattr(
        jiter, "from_json", lambda text, **options: parsed.append(parse(text)) or parsed[-1]
    )
    assert read_state(write_state(tmp_path / "state", entries(530)), earlier).history.size == 53
    assert [entry["step"] for batch in parsed for entry in batch] == [510, 520, 530]


@pytest.mark.parametrize("last", [200, 3000], ids=["short", "long"])
def test_a_sample_has_the_first_and_the_last_entries(tmp_path, last):
    with write_state(tmp_path / "state.json", entries(last)).open("rb") as file:
        ends = trainer_state.sample_state(file)
    assert ends.first.steps.tolist() == list(range(10, 81, 10))
    assert ends.last.steps.tolist() == list(range(last - 110, last + 1, 10))
