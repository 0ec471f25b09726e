import json
import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.builders import (
    SAMPLES,
    crash_of,
    entries,
    read_one,
    steps,
    write_console,
)
from tests.support.consoles import Training
from tests.support.parsing import parse, summary
from tests.support.recordings import STORED
from tsmon import limits
from tsmon.formats.console.dicts import _any_dict, _flat_dict
from tsmon.formats.console.parser import ConsoleParser
from tsmon.formats.entries import to_number
from tsmon.formats.jsonl import JsonlParser
from tsmon.formats.recorder_file import RecorderParser
from tsmon.formats.tfevents.parser import EventsParser
from tsmon.sources import logs

RUN = SAMPLES / "oom_crash"
FACTORY = "".join(
    json.dumps(
        {
            "current_steps": step,
            "total_steps": 90,
            "loss": 9 / step,
            "lr": 1e-4,
            "elapsed_time": f"0:{step}:00",
        }
    )
    + "\n"
    for step in (10, 20, 30)
)
TRACEBACK = 'Traceback (most recent call last):\n  File "t.py", line 1, in <module>\n    train()\n'


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (ConsoleParser, (RUN / "train.log").read_bytes()),
        (EventsParser, next(RUN.glob("runs/*/events*")).read_bytes()),
        (JsonlParser, FACTORY.encode()),
        (RecorderParser, next(STORED.glob("_tsmon/*rank0.jsonl")).read_bytes()),
    ],
    ids=["console", "tfevents", "jsonl", "recording"],
)
@given(shares=st.lists(st.floats(0, 1), max_size=8))
def test_a_cut_line_or_record_waits_for_its_rest(kind, data, shares):
    cuts = [0, *sorted(int(share * len(data)) for share in shares), len(data)]
    pieces = parse(kind, *(data[start:end] for start, end in pairwise(cuts)))
    assert (summary(pieces), pieces.problem) == (summary(parse(kind, data)), None)


@pytest.mark.parametrize("name", ["linear_warmup", "nan_hidden", "oom_crash"])
def test_the_sources_of_a_real_run_agree_to_their_precision(name):
    folder = SAMPLES / name
    state = read_one(max(folder.glob("checkpoint-*")) / "trainer_state.json").run.metrics
    for path, precision in (
        (folder / "train.log", 6e-4),
        (next(folder.glob("runs/*/events*")), 1e-6),
    ):
        other = read_one(path).run.metrics
        for metric in ("loss", "grad_norm", "learning_rate", "eval_loss"):
            shared = len(state[metric])
            assert np.array_equal(other[metric].steps[:shared], state[metric].steps)
            assert np.allclose(
                other[metric].values[:shared], state[metric].values, rtol=precision, equal_nan=True
            )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", ",\n"])
def test_llama_factory(tmp_path, encoding, ending):
    (tmp_path / "trainer_log.jsonl").write_bytes(
        FACTORY.replace("\n", ending).rstrip(",\r\n").encode(encoding)
    )
    report = read_one(tmp_path)
    assert (steps(report, "learning_rate"), report.run.max_steps) == ([10, 20, 30], 90)
    assert report.status.steps_per_second == pytest.approx(1 / 60)


def test_a_log_that_was_emptied_under_its_writer_begins_with_nuls(tmp_path):
    log = write_console(tmp_path, entries(30)).folder / "train.log"
    log.write_bytes(bytes(4000) + log.read_bytes())
    assert steps(read_one(tmp_path)) == [10, 20, 30]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_log_is_read_whatever_noise_surrounds_the_training(tmp_path, encoding):
    log = write_console(tmp_path, entries(30)).folder / "train.log"
    training, noise = log.read_bytes().decode(), "GET /index.html 200\n" * 70_000
    log.write_bytes((noise + training + noise).encode(encoding))
    assert steps(read_one(tmp_path)) == [10, 20, 30]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_huge_log_with_no_training_at_either_end_is_named(tsmon, tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(logs, "_ALWAYS_READ_BYTES", 2 * limits.MIB)
    log = write_console(tmp_path, entries(30)).folder / "train.log"
    training, noise = log.read_bytes().decode(), "GET /index.html 200\n" * 70_000
    log.write_bytes((noise * 2 + training).encode(encoding))
    assert steps(read_one(tmp_path)) == [10, 20, 30]
    log.write_bytes((noise + training + noise).encode(encoding))
    assert "train.log: not read" in tsmon("check", tmp_path).err


def test_ms_swift_does_not_double_its_history(tmp_path):
    lines = [{"loss": 2.0, "global_step/max_steps": "10/438", "elapsed_time": "1m 2s"}]
    lines += [{"log_history": [{"loss": 2.0, "step": 10}], "global_step": 10}]
    (tmp_path / "logging.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    report = read_one(tmp_path)
    assert (steps(report), report.run.max_steps) == ([10], 438)


def test_megatron_swift_counts_iterations(tmp_path):
    (tmp_path / "logging.jsonl").write_text('{"loss": 2.0, "iteration": "10/438"}\n')
    run = read_one(tmp_path).run
    assert (run.step_label, list(run.metrics)) == ("step 10 of 438", ["loss"])


@pytest.mark.parametrize(
    ("logged", "starts"),
    [
        ([(10, 60), (10, 61), (20, 120), (30, 180), (20, 121), (30, 181)], [[10, 20, 30]]),
        ([(10, 60), (20, 120), (30, 180), (30, 60)], [[10, 20, 30], [30]]),
    ],
    ids=["two nodes", "a resume"],
)
def test_a_line_that_another_node_repeats_counts_once(logged, starts):
    lines = ({"loss": 9 / step, "global_step": step, "elapsed_time": f"{s}s"} for step, s in logged)
    recordings = parse(JsonlParser, *(json.dumps(line) + "\n" for line in lines)).recordings()
    assert [one.history.steps.tolist() for one in recordings] == starts


def test_without_a_bar_the_steps_are_inferred_and_marked_so(tmp_path):
    dicts = "".join(
        f"[INFO] {{'loss': {value}, 'learning_rate': 1e-05, 'epoch': 0.{n}}}\n"
        for n, value in ((1, 2.5), (2, "nan"))
    )
    (tmp_path / "train.log").write_text(
        f"Num Epochs = 1\nTotal optimization steps = 1,000\n{dicts}"
    )
    report = read_one(tmp_path)
    assert steps(report) == [100, 200]
    assert report.run.read_from == ("console log (steps inferred)",)
    assert np.isnan(report.run.metrics["loss"].last)


def test_the_eval_bar_is_not_the_step(tmp_path):
    write_console(tmp_path, entries(50)).print(
        "\n\r 90%|#########| 900/950 [00:01<00:00, 9.0it/s]\x1b[A"
    )
    assert (read_one(tmp_path).run.step, read_one(tmp_path).run.max_steps) == (50, 1000)


def test_nor_is_it_in_a_log_that_has_lost_its_escapes(tmp_path):
    bars = (
        " 23%|## | 500/2170 [05:00<16:00, 1.7it/s]\n 75%|#######| 21/28 [00:00<00:00, 21.7it/s]\n"
    )
    (tmp_path / "output.log").write_text(bars + "{'loss': 0.6, 'epoch': 0.46}\n")
    assert read_one(tmp_path).run.step_label == "step 500 of 2170"


NUMBERS = st.floats().map(repr) | st.text("-+.019aefin", max_size=4)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["loss", "epoch", "a/b.c@1", "é"]), NUMBERS | NUMBERS.map("'{}'".format)
        ),
        min_size=1,
    )
)
@example([("loss", "'1.5'"), ("epoch", "1e-05")])
@example([("loss", "1"), ("loss", "2")])
def test_the_quick_way_to_read_a_dict_gives_what_the_general_one_gives(pairs):
    text = "{" + ", ".join(f"'{key}': {value}" for key, value in pairs) + "} and more"
    plain = len(dict(pairs)) == len(pairs) and all(
        to_number(value.strip("'")) is not None for _, value in pairs
    )
    assert repr(_flat_dict(text)) == repr(_any_dict(text) if plain else None)


def test_a_dict_is_never_evaluated(tmp_path):
    trap = f"{{'loss': 1.0, 'epoch': 0.1, 'x': __import__('os').mkdir('{tmp_path}/sprung')}}\n"
    assert parse(ConsoleParser, trap).recordings()[0].history["loss"].last == 1
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("ending", "crash"),
    [
        (f"{TRACEBACK}ValueError: bad batch", "ValueError: bad batch"),
        (
            f"{TRACEBACK}RuntimeError:\n   tensors share memory\n",
            "RuntimeError: tensors share memory",
        ),
        (
            "".join(f"[rank1]: {line}\n" for line in f"{TRACEBACK}KeyError: 'labels'".splitlines())
            + f"{TRACEBACK}torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n",
            "KeyError: 'labels'",
        ),
        (
            f"{TRACEBACK}KeyError: 1\n\nDuring handling of the above exception\n\n"
            f"{TRACEBACK}OSError: last\n",
            "OSError: last",
        ),
        (
            "slurmstepd: error: *** JOB 7 CANCELLED DUE TO TIME LIMIT ***\n",
            "slurmstepd: error: *** JOB 7 CANCELLED DUE TO TIME LIMIT ***",
        ),
        (f"Exception ignored in: <function>\n{TRACEBACK}OSError: harmless\n", None),
        (f"{TRACEBACK}OSError: caught\n{{'loss': 1.0, 'epoch': 0.9}}\n", None),
        (f"{TRACEBACK}KeyboardInterrupt\n", None),
    ],
)
def test_the_exception_that_ended_the_run_is_quoted(tmp_path, ending, crash):
    write_console(tmp_path, entries(50)).print(f"\n{ending}")
    assert crash_of(read_one(tmp_path)) == crash


def test_a_line_past_the_limit_is_skipped(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 1000)
    parser = parse(JsonlParser, "x" * 600, "x" * 600, f"x\n{FACTORY}")
    assert (parser.recordings()[0].last_step, "longer than the limit" in parser.problem) == (
        30,
        True,
    )


@pytest.mark.parametrize("name", ["server.log", "data.jsonl", "logging.jsonl"])
def test_a_foreign_log_is_ignored_in_a_folder_and_refused_as_a_path(tsmon, tmp_path, name):
    (tmp_path / name).write_text('{"text": "hello"}\n' * 3)
    assert "no run found" in tsmon("list", tmp_path).err
    result = tsmon("list", tmp_path / name)
    assert result.status == 2
    assert f"{name}: not a " in result.err


def test_a_dead_run_that_prints_one_entry_for_each_drawing_loses_none():
    text = Training(total=100, logging_steps=1).run().text()
    text = re.sub(r"\{.*\}", "{'loss': '0', 'learning_rate': '0', 'epoch': '1'}", text)
    (recording,) = parse(ConsoleParser, text).recordings()
    assert recording.history.steps.tolist() == list(range(1, 101))
