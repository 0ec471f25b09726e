"""The readings of one run."""

from dataclasses import replace

from tests.support.builders import THEN, entries
from tests.support.readings import folder, job, log, place_at, recording
from tsmon.runs.group import Group


def test_the_row_of_a_job_has_its_name_and_its_id():
    alone = job(7).job
    row = Group.of_job(alone)
    assert (row.id, row.name, row.place.parts) == (alone.id, alone.name, (alone.name,))


def test_an_earlier_part_of_a_log_goes_before_the_later_part_and_another_log_last():
    first, later, earlier, last = (log(recording(entries(10), name)) for name in "abbc")
    run = Group(place_at("run"), logs=[first, later])
    run.add_log(earlier)
    run.add_log(last)
    assert run.logs == [first, earlier, later, last]


def test_every_reading_is_news_of_the_run():
    own, final, kept, console = folder("a"), folder("a/final"), folder("kept"), log(recording())
    run = Group(place_at("a"), own=own, extras=[final], kept=[kept], logs=[console])
    assert run.readings == [own, final, kept, console]
    assert Group(place_at("a")).readings == []


def test_the_last_save_may_be_a_checkpoint_with_no_state_yet():
    own = folder("a", entries(10), at=THEN)
    saving = own.checkpoints[0]._replace(written_at=THEN + 9)
    both = replace(own, checkpoints=(*own.checkpoints, saving))
    assert Group(own.place, own=both).saved_at == THEN + 9
    assert Group(own.place, own=replace(own, checkpoints=())).saved_at == THEN


def test_a_run_is_recognised_by_its_state_or_else_by_its_latest_attempt():
    logs = [log(recording(entries(10))), log(recording(entries(20)), recording(entries(30)))]
    assert Group(place_at("a"), logs=logs).reference.last_step == 30
    assert Group(place_at("a"), own=folder("a", entries(40)), logs=logs).reference.last_step == 40
