import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import entries, read_one, steps, write_events
from tests.support.parsing import parse, summary
from tsmon import limits
from tsmon.demo.writer import _field, event_record, framed
from tsmon.formats.tfevents import entries as event_entries
from tsmon.formats.tfevents import records
from tsmon.formats.tfevents.parser import EventsParser
from tsmon.formats.tfevents.proto import decode


def logged(step, **values):
    return b"".join(
        event_record(1.0, step, f"train/{name}", value) for name, value in values.items()
    )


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


def test_a_tensor_scalar_is_read():
    tensor = _field(8, b"\x08\x01" + _field(5, struct.pack("<f", 0.25)))
    payload = b"\x10\x07" + _field(5, _field(1, _field(1, b"train/loss") + tensor))
    assert summary(parse(EventsParser, event_record(1.0), framed(payload))) == [
        (7, None, {"loss": ([7], [0.25])})
    ]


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


def test_a_second_call_of_train_is_another_attempt():
    data = b"".join(
        logged(step, loss=loss, epoch=step / 10) for step, loss in ((1, 4.0), (2, 3.0), (1, 2.0))
    )
    assert summary(parse(EventsParser, data)) == [
        (2, None, {"loss": ([1, 2], [4.0, 3.0])}),
        (1, None, {"loss": ([1], [2.0])}),
    ]


def test_too_many_metrics_are_refused_by_name(tsmon, tmp_path):
    path = tmp_path / "events.out.tfevents.1.host.1.0"
    path.write_bytes(logged(1, **{f"m{number}": 1.0 for number in range(limits.METRICS + 2)}))
    result = tsmon("list", path)
    assert (
        result.status,
        f"{path.name}: more than the limit of {limits.METRICS} metrics" in result.err,
    ) == (2, True)
