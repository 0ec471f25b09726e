"""What crosses the link arrives as it was, and only what has changed crosses it."""

import io
import json
import time
from collections.abc import Mapping
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from tests.support.builders import SAMPLES, entries, in_memory, read_one, save, write_console
from tests.support.recordings import GPU, IN_THE_LOADER, RankFile
from tsmon.model.evidence.ranks import Ranks
from tsmon.model.evidence.slurm import SlurmJob
from tsmon.model.report import Snapshot
from tsmon.monitor.load import survey
from tsmon.remote import schema, wire
from tsmon.remote.adopt import Adopter
from tsmon.remote.decoder import Decoder, Message
from tsmon.remote.encoder import Encoder
from tsmon.remote.link import HostState
from tsmon.settings import Settings
from tsmon.storage.errors import FormatError


def laid_bare(value):
    """A form that compares by content, also for arrays and NaN."""
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if names := schema.field_names(type(value)):
        return type(value), [laid_bare(getattr(value, name)) for name in names]
    if isinstance(value, Mapping):
        return [(key, laid_bare(item)) for key, item in value.items()]
    if isinstance(value, tuple | list):
        return [laid_bare(item) for item in value]
    return value if value == value else "NaN"


class Wire:
    def __init__(self):
        self._encoder, self._decoder = Encoder(), Decoder(Snapshot)

    def carry(self, snapshot):
        """Gives the bytes that it took."""
        message = self._encoder.encode(snapshot)
        if message is None:
            return 0
        data = wire.frame(message)
        received = self._decoder.decode(wire.Frames(io.BytesIO(data)).next_message())
        assert laid_bare(received) == laid_bare(snapshot)
        return len(data)


def test_runs_arrive_whole_however_they_come_go_and_change_places():
    reports, link, rng = survey([SAMPLES], Settings()).reports, Wire(), Random(0)
    assert link.carry(Snapshot(reports))
    for _ in range(10):
        link.carry(Snapshot(tuple(rng.sample(reports, rng.randrange(5)))))


def test_a_recorded_job_arrives_with_its_ranks_stacks_and_gpus(tmp_path):
    link = Wire()
    files = [RankFile(tmp_path, time.time() - 500, rank, 2) for rank in (0, 1)]
    for step in (20, 45):
        for file in files:
            file.train(step, nans=[30], gpu=GPU).stand(100, IN_THE_LOADER)
        report = read_one(tmp_path)
        assert link.carry(Snapshot((report,)))
    assert report.run.find(Ranks).first.stack


def test_a_new_entry_costs_no_more_in_a_long_run(tmp_path):
    history, link = entries(5001, every=1, total=9000), Wire()
    save(tmp_path, history[:4000], 9000)
    writer = write_console(tmp_path, history[:-1], 9000)
    assert link.carry(Snapshot((read_one(tmp_path),))) > 300_000
    writer.print_entry(history[-1], 5001)
    snapshot = Snapshot((read_one(tmp_path),))
    assert link.carry(snapshot) < 6000
    assert link.carry(snapshot._replace(reports=(*snapshot.reports,))) == 0


@pytest.mark.parametrize(
    ("sound", "unsound"),
    [
        ('"step": 30', '"step": "30"'),
        ('"run.Run"', '"os.system"'),
        ('"<f8"', '"|O"'),
        ('"<f8", [3], 0', '"<f8", [2], 0'),
        ('"<f8", [3], 0', '"<f8", [999999999999], 0'),
        ('"finished": false, ', ""),
    ],
)
def test_a_message_that_does_not_fit_the_model_is_refused(sound, unsound):
    message = Encoder().encode(Snapshot((in_memory(entries(30)),)))
    text = json.dumps(message.tree)
    assert sound in text
    with pytest.raises(FormatError):
        Decoder(Snapshot).decode(Message(json.loads(text.replace(sound, unsound, 1)), message.blob))


def test_a_message_past_the_limit_is_refused_before_it_is_read():
    header = wire.PULSE[:4] + (2**40).to_bytes(8, "little") + bytes(8)
    with pytest.raises(FormatError, match="limit"):
        wire.Frames(io.BytesIO(header)).next_message()


def test_the_addresses_of_alerts_stay_here():
    settings = Settings(notify=("ntfys://secret",), exec=("./secret.sh",), ignore=("lr-jump",))
    line = wire.request_line(wire.Request(["out"], settings, follows=True))
    assert b"secret" not in line
    assert wire.read_request(io.BytesIO(line)).settings.ignore == ("lr-jump",)


def test_a_hosts_times_are_shown_by_this_clock():
    report = in_memory(entries(30))
    evidence = SlurmJob("1", "1", "sft", "RUNNING", 0, 0, ends_at=2000), Ranks((), beat_at=990)
    there = report._replace(
        run=replace(report.run, wrote_at=980, evidence=evidence),
        status=report.status._replace(ends_at=1500),
    )
    adopter = Adopter("box", Settings(), is_one_of_several=False)
    (here,) = adopter.adopt(HostState(Snapshot((there,)), skew=3600)).reports
    now = 1000 + 3600
    assert (here.age(now), here.eta(now)) == (20, 500)
    assert here.run.find(SlurmJob).seconds_left(now) == 1000
    assert here.run.find(Ranks).beat_at == now - 10
