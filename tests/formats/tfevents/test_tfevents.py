"""What is read from a TensorBoard event file."""

import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import THEN, entries, read_one, steps, write_events
from tests.support.parsing import parse, summary
from tsmon import limits
from tsmon.demo.writer import _field, event_record, framed
from tsmon.formats.tfevents import entries as event_entries
from tsmon.formats.tfevents import records
from tsmon.formats.tfevents.parser import EventsParser
from tsmon.formats.tfevents.proto import decode
from tsmon.model.evidence import Process
from tsmon.model.history import Precision
from tsmon.storage.errors import FormatError


def logged(step, **values):
    return b"".join(
        event_record(1.0, step, f"train/{name}", value) for name, value in values.items()
    )


def pieces_of(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def test_a_damaged_record_is_reported_once_and_what_came_before_stays(tmp_path):
    events = write_events(tmp_path, entries(100)).events
    data = events.read_bytes()
    events.write_bytes(data + b"\xff" * 40 + data)
    report = read_one(tmp_path)
    assert steps(report) == list(range(10, 101, 10))
    assert [problem.message.split(";")[0] for problem in report.run.problems] == [
        f"a damaged record at byte {len(data)}"
    ]


def test_one_wrong_bit_among_many_records_costs_only_that_record():
    records = [event_record(1.0, step, "train/loss", 0.5) for step in range(1, 100)]
    records[49] = records[49][:-6] + b"\x01" + records[49][-5:]
    parser = parse(EventsParser, b"".join(records))
    assert parser.recordings()[0].history.steps.tolist() == [*range(1, 50), *range(51, 100)]
    assert parser.problem == f"a damaged record at byte {49 * len(records[0])} was skipped"


@pytest.mark.parametrize("piece", [7, 999])
def test_the_first_damage_is_placed_in_the_whole_file_however_it_is_read(piece):
    sound, damaged = logged(1, loss=1.0), logged(2, loss=2.0)[:-1] + b"x"
    data = sound + damaged + sound + damaged
    parser = parse(EventsParser, *pieces_of(data, piece))
    assert parser.problem == f"a damaged record at byte {len(sound)} was skipped"


def test_an_event_with_two_scalars_gives_each_its_own_value():
    scalars = [
        _field(1, _field(1, tag) + b"\x15" + struct.pack("<f", value))
        for tag, value in ((b"train/a", 1.0), (b"train/b", 2.0))
    ]
    at_step_1 = b"\x09" + struct.pack("<d", 1.0) + b"\x10\x01"
    data = framed(at_step_1 + _field(5, b"".join(scalars))) + logged(1, loss=3.0)
    history = parse(EventsParser, data).recordings()[0].history
    assert {name: history[name].last for name in history} == {"a": 1, "b": 2, "loss": 3}


def test_nothing_is_read_after_a_damaged_length():
    first = logged(1, loss=1.0)
    parser = parse(EventsParser, first, b"\xff" * 12, logged(2, loss=2.0))
    assert summary(parser) == [(1, None, {"loss": ([1], [1.0])})]
    assert parser.problem.startswith(f"a damaged record at byte {len(first)};")


@pytest.mark.parametrize(("excess", "is_refused"), [(0, False), (1, True)])
def test_a_record_past_16_mib_is_refused_before_it_has_come(excess, is_refused):
    length = struct.pack("<Q", 16 * 2**20 + excess)
    problem = parse(EventsParser, length + records.masked_crc32c(length)).problem
    assert ("the limit of 16 MiB at byte 0" in problem) if is_refused else problem is None


@pytest.mark.parametrize(
    ("data", "stored"),
    [(struct.pack("<Q", 24), "a37f4b22"), (b"", "d8ea82a2")],
    ids=["a length", "nothing"],
)
def test_a_checksum_is_the_one_that_tensorflow_writes(data, stored):
    assert records.masked_crc32c(data).hex() == stored


def loss_as_tensor(tensor, opening=b"\x10\x07"):
    """An event at step 7 that has no time."""
    return framed(opening + _field(5, _field(1, _field(1, b"train/loss") + _field(8, tensor))))


FLOAT, DOUBLE = struct.pack("<f", 0.25), struct.pack("<d", 0.25)
TENSORS = {
    "a float": (b"\x08\x01" + _field(5, FLOAT), True),
    "a double": (b"\x08\x02" + _field(6, DOUBLE), True),
    "raw content": (b"\x08\x01" + _field(4, FLOAT), True),
    "two floats": (b"\x08\x01" + _field(4, FLOAT * 2), False),
    "an integer": (b"\x08\x03" + _field(4, FLOAT), False),
    "a text": (b"\x08\x07" + _field(8, b"0.25"), False),
}


@pytest.mark.parametrize(("tensor", "is_a_value"), TENSORS.values(), ids=TENSORS)
def test_a_tensor_is_a_value_only_if_it_holds_one_real_number(tensor, is_a_value):
    parser = parse(EventsParser, logged(1, loss=1.0) + loss_as_tensor(tensor) + logged(9, loss=2.0))
    loss = ([1, 7, 9], [1.0, 0.25, 2.0]) if is_a_value else ([1, 9], [1.0, 2.0])
    assert (summary(parser), parser.problem) == ([(9, None, {"loss": loss})], None)


def test_an_event_with_no_step_and_no_time_has_all_its_values_at_0():
    values = (_field(1, _field(1, tag) + b"\x15" + FLOAT) for tag in (b"eval/a", b"eval/b"))
    parser = parse(EventsParser, framed(_field(5, b"".join(values) + _field(2, b"other"))))
    assert summary(parser) == [(0, None, {"eval_a": ([0], [0.25]), "eval_b": ([0], [0.25])})]
    assert (parser.recordings()[0].began_at, parser.problem) == (0, None)


def loss_at_7_with(old, new):
    return framed(event_record(1.0, 7, "train/loss", 0.25)[12:-4].replace(old, new))


NO_EVENTS = {
    "a negative time": event_record(-0.5, 7, "train/loss", 0.25),
    "a time in milliseconds": event_record(THEN * 1000, 7, "train/loss", 0.25),
    "a step too large": event_record(1.0, 2**53, "train/loss", 0.25),
    "a step that never ends": framed(b"\x10" + b"\xff" * 10 + b"\x01"),
    "bytes as the step": loss_at_7_with(b"\x10\x07", b"\x12\x00"),
    "a number as the time": framed(b"\x08\x08"),
    "a number as the value": loss_at_7_with(b"\x15" + FLOAT, b"\x10\x81\x81\x81\x01"),
    "a cut field": framed(_field(3, b"version")[:-1]),
}


@pytest.mark.parametrize("record", NO_EVENTS.values(), ids=NO_EVENTS)
def test_a_record_with_a_right_checksum_and_impossible_content_is_skipped(record):
    parser = parse(EventsParser, record, record + event_record(5.0, 9, "train/loss", 2.0))
    assert summary(parser) == [(9, None, {"loss": ([9], [2.0])})]
    assert parser.problem == "a damaged record at byte 0 was skipped"
    assert parser.recordings()[0].began_at == 5


@given(
    st.lists(
        st.tuples(
            st.floats(0, 2e9),
            st.integers(0, 300) | st.integers(0, 2**53 - 1),
            st.text(max_size=12) | st.text("ab/", min_size=90, max_size=300),
            st.floats(width=32),
        ),
        max_size=30,
    )
)
def test_any_scalar_is_decoded_as_it_was_written(scalars):
    data = b"".join(event_record(*scalar) for scalar in scalars)
    starts, lengths, end, fault = records.split(data)
    events = decode(data, starts, lengths)
    tags = [events.tag_names[tag].decode() for tag in events.tags]
    found = zip(
        events.times.tolist(), events.steps.tolist(), tags, events.values.tolist(), strict=True
    )
    assert (repr(list(found)), end, fault) == (repr(scalars), len(data), None)


@pytest.mark.parametrize("length", [0, 37, 300])
def test_checksums_taken_side_by_side_find_each_wrong_payload(length):
    rng = np.random.default_rng(length)
    data = bytearray(b"".join(framed(rng.bytes(length)) for _ in range(40)))
    starts, lengths, *_ = records.split(bytes(data))
    for start in starts[::3]:
        data[start + rng.integers(length + 4)] ^= 1 << rng.integers(8)
    found = records.intact(bytes(data), starts, lengths)
    assert found.tolist() == [number % 3 > 0 for number in range(40)]


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=3), min_size=1, max_size=12))
def test_steps_are_told_apart_by_their_keys(steps):
    edges = np.cumsum([0, *map(len, steps)])
    expected = {}
    for number, keys in enumerate(steps):
        expected.setdefault(tuple(keys), []).append(number)
    assert event_entries._by_their_keys(np.concatenate(steps), edges) == expected


def test_a_record_inside_a_payload_is_no_record():
    data = logged(1, loss=1.0) + framed(_field(4, logged(2, loss=9.0) * 2)) + logged(3, loss=3.0)
    assert summary(parse(EventsParser, data)) == [(3, None, {"loss": ([1, 3], [1.0, 3.0])})]


ENTRIES = {
    "a key comes again": ["loss a", "loss a"],
    "the epoch closes an entry": ["loss epoch", "eval_loss epoch"],
    "an epoch that comes first": ["epoch loss"],
    "keys after the epoch": [
        "loss epoch num_input_tokens_seen train_runtime train_tokens_per_second",
        "eval_loss epoch",
    ],
    "a summary": ["loss epoch", "train_runtime train_loss epoch"],
    "a summary after an entry with no epoch": ["loss", "train_runtime train_loss"],
}


@pytest.mark.parametrize("expected", ENTRIES.values(), ids=ENTRIES)
def test_the_scalars_of_one_step_are_split_into_the_entries_that_were_logged(expected):
    data = b"".join(logged(5, **dict.fromkeys(names.split(), 1.0)) for names in expected)
    history = parse(EventsParser, data).recordings()[0].history
    found = [
        {name for name, series in history.items() if row in series.rows}
        for row in range(history.size)
    ]
    assert found == [set(names.split()) - {"epoch"} for names in expected]


@pytest.mark.parametrize("piece", [30, 9999])
def test_each_call_of_train_is_an_attempt_with_its_own_entries_and_times(piece):
    data = event_record(50.0)
    for minute, step in enumerate((1, 2, 3, 2, 4, 1), 1):
        data += event_record(60.0 * minute, step, "train/loss", minute)
        data += event_record(60.0 * minute + 1, step, "train/epoch", step / 4)
    parser = parse(EventsParser, *pieces_of(data, piece))
    assert summary(parser) == [
        (3, None, {"loss": ([1, 2, 3], [1, 2, 3])}),
        (4, None, {"loss": ([2, 4], [4, 5])}),
        (1, None, {"loss": ([1], [6])}),
    ]
    first, second, third = parser.recordings()
    assert (first.began_at, second.began_at, third.began_at) == (50, 241, 361)
    assert (second.clock.steps.tolist(), second.clock.seconds.tolist()) == ([2, 4], [241, 301])
    assert second.history.epochs.tolist() == [0.5, 1]
    assert set(second.history.precisions) == {Precision.FLOAT32}


@pytest.mark.parametrize(
    ("before", "after"), [("loss", "accuracy"), ("accuracy", "accuracy")], ids=["mixed", "no loss"]
)
def test_a_callback_that_logs_at_an_earlier_step_begins_no_attempt(before, after):
    data = logged(1, loss=1.0) + logged(9, **{before: 1.0}) + logged(3, **{after: 1.0})
    assert len(parse(EventsParser, data).recordings()) == 1


@pytest.mark.parametrize(
    ("tags", "metrics"),
    [
        ("train/rewards/mean eval/loss test/f1", [{"rewards/mean", "eval_loss", "test_f1"}]),
        ("train/loss train/step profile/time", [{"loss", "profile/time"}]),
        ("Loss/train accuracy train", []),
    ],
    ids=["splits", "other tags", "another program's"],
)
def test_metrics_have_the_names_that_the_trainer_logged(tags, metrics):
    data = b"".join(event_record(1.0, 5, tag, 1.0) for tag in tags.split())
    assert [set(found.history) for found in parse(EventsParser, data).recordings()] == metrics


def with_texts(name="events", **texts):
    parser = EventsParser(name)
    tagged = (event_record(THEN, 0, f"{tag}/text_summary", text) for tag, text in texts.items())
    parser.feed(b"".join(tagged))
    return parser.recordings()


def test_a_training_is_known_from_its_arguments_before_its_first_entry():
    arguments = {"output_dir": "out/a", "max_steps": 90}
    (recording,) = with_texts(
        "events.out.tfevents.1700000000.node-2.example.org.4711.0",
        args=json.dumps(arguments | {"hub_token": "s3cret"}),
        model_config='{"id2label": {"0": "no", "1": "yes"}}',
    )
    assert recording.arguments == arguments | {"num_labels": 2}
    assert (recording.max_steps, recording.output_dirs) == (90, ("out/a",))
    assert recording.process == Process("node-2.example.org", 4711, THEN)


@pytest.mark.parametrize("text", ['{"max_steps": -1}', '{"max_steps": 0}', "[90]", '{"max_st'])
def test_what_the_arguments_and_the_name_do_not_tell_stays_unknown(text):
    (recording,) = with_texts(args=text)
    assert (recording.max_steps, recording.output_dirs, recording.process) == (None, (), None)


def test_another_programs_text_makes_no_run():
    assert with_texts(notes='{"max_steps": 90}') == []


def test_the_epoch_does_not_count_against_the_limit_of_metrics(monkeypatch):
    monkeypatch.setattr(limits, "METRICS", 2)
    (recording,) = parse(EventsParser, logged(1, a=1.0, b=2.0, epoch=0.5)).recordings()
    assert list(recording.history) == ["a", "b"]
    with pytest.raises(FormatError, match="limit of 2 metrics"):
        parse(EventsParser, logged(1, epoch=0.5, a=1.0, b=2.0, c=3.0))


def test_too_many_metrics_are_refused_by_name(tsmon, tmp_path):
    path = tmp_path / "events.out.tfevents.1.host.1.0"
    path.write_bytes(logged(1, **{f"m{number}": 1.0 for number in range(limits.METRICS + 2)}))
    result = tsmon("list", path)
    assert (
        result.status,
        f"{path.name}: more than the limit of {limits.METRICS} metrics" in result.err,
    ) == (2, True)
