"""The far end, over two pipes."""

import contextlib
import io
import os
import threading
from pathlib import Path

import pytest

from tests.support.builders import entries, save
from tsmon.model.expression import Threshold
from tsmon.model.report import Snapshot
from tsmon.remote import wire
from tsmon.remote.decoder import Decoder
from tsmon.remote.far import serve
from tsmon.settings import Settings
from tsmon.storage.errors import FormatError


@contextlib.contextmanager
def served(*paths):
    """Gives the names of the runs at some paths there, and this end's two pipes."""
    (far_requests, requests), (answers, far_answers) = os.pipe(), os.pipe()
    with (
        open(far_requests, "rb", buffering=0) as far_in,
        open(far_answers, "wb") as far_out,
        open(answers, "rb") as near_in,
        open(requests, "wb", buffering=0) as near_out,
    ):
        far_end = threading.Thread(target=serve, args=(far_in, far_out), daemon=True)
        far_end.start()
        giving_up = threading.Timer(10, far_out.close)
        giving_up.start()
        request = wire.Request(paths, Settings(attach=False), follows=False)
        near_out.write(wire.request_line(request))
        assert wire.read_greeting(near_in).is_understood
        snapshot = Decoder(Snapshot).decode(wire.Frames(near_in).next_message())
        yield snapshot, near_out, near_in
        giving_up.cancel()
        near_out.close()
        far_end.join(10)
        assert not far_end.is_alive()


@pytest.mark.parametrize(
    ("word", "names"), [("a*", ["a1", "a[1]"]), ("a[1]", ["a[1]"]), ("-", ["-"]), ("none*", [])]
)
def test_a_pattern_is_expanded_unless_it_is_a_name(word, names):
    for seed, name in enumerate(("a1", "a[1]", "-")):
        save(Path(name).absolute(), entries(20, seed=seed))
    with served(word if word == "-" else os.path.abspath(word)) as (snapshot, *_):
        assert sorted(report.run.path.name for report in snapshot.reports) == names
        assert [problem.path.name for problem in snapshot.problems] == ([] if names else [word])


def test_each_pulse_is_answered():
    with served(".") as (_, requests, answers):
        for _ in range(2):
            requests.write(b"\n")
            assert answers.read(len(wire.PULSE)) == wire.PULSE


def test_the_users_thresholds_reach_the_host():
    request = wire.Request(["out"], Settings(flag_if=(Threshold.parse("kl > 2"),)), follows=True)
    received = wire.read_request(io.BytesIO(wire.request_line(request)))
    assert [threshold.text for threshold in received.settings.flag_if] == ["kl > 2"]


def test_text_in_place_of_a_frame_is_refused_at_its_first_bytes():
    with pytest.raises(FormatError, match="not tsmon's"):
        wire.Frames(io.BytesIO(b"Hello")).next_message()
